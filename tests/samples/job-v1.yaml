version: 1
mode: pipeline
image: billing:1
set_up: [./register-schemas]
tear_down: [./forget-schemas]
ready: {log: started}
after_start: [./submit]
topics: {fixed: true, input: [orders, rates], output: [totals], other: [audit], partitions: 4}
input: {command: [./orders], closing: {command: [./closing]}}
decode: [./decode]
output: same_as_clean_run
compare: last_value
verify: [./verify]
quiet: 10s
port: 9092
broker: {settings: {transaction.max.timeout.ms: 3600000}}
schema_registry: http://127.0.0.1:8081
