version: 1
description: Every key of the format.
tags: [sample]
workload:
  batches: 4
  records: 10
  partitions: 2
  value_size: 1KiB
  headers: true
  nulls: true
  binary: true
  aborted: [3]
  oversized: [5]
  bundles: false
timeouts: {transaction: 30s, call: 2s, delivery: 5s}
broker: {nodes: 3, transaction_protocol: 2, idle_timeout: 10s}
security: {tls: true, sasl: true}
sink:
  mode: driven
  needs: [rewind]
  settings: {strategy: rewind}
  restart: true
  guarantees: {order: true, atomic: false}
watch: 1s
faults:
  - {when: start, do: tls, failure: untrusted, connection: 2, times: 1}
  - when: {request: Produce, batch: 2, nth: 1, phase: after, topic: output, partition: 1, instance: 1}
    do: error
    code: REQUEST_TIMED_OUT
    times: 2
    delay: 100ms
  - {when: {request: EndTxn, outcome: commit, after: 2}, do: outage, mode: black_hole, until: call_timeout}
  - {when: {during: 3}, do: kill_broker, target: {leader: 0}, for: 1s}
  - {when: {committed: 4}, do: kill_sink, feed_from: 1}
expect:
  - unhealthy_then_healthy
  - error: {contains: timed out, fatal: false}
  - refusals: {exactly: 1}
  - acknowledgements: {at_least: 4}
  - metric: {name: aborts, peak: {at_most: 9}}
  - memory_below: 256MiB
  - stops_within: 2s
proves: [retry, restart]
