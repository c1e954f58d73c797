version: 1
name: a copier
mode: pipeline
build: [make]
command: [./copier, "--brokers=${ONECOPY_BOOTSTRAP}"]
env: {LOG: "${LOG:-warn}"}
id: {json: /payload/id}
ignore: {key: true, value: false, fields: [/at], headers: [trace]}
claims: {delivery: exactly_once, order: true, atomic: false, headers: true}
timeouts: {transaction: 60s, call: 5s, delivery: 30s}
startup: 20s
restart: true
second_instance: false
security: {tls: true, sasl: true}
known_failures:
  core/outage-mid-batch: stuck
  core/kill-before-offsets: [duplicate, reordered]
