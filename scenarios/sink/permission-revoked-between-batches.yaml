version: 1
description: Writes are forbidden before a transaction has begun. The sink names the cause and drops nothing.
# librdkafka then aborts a transaction that the broker never opened, and takes the refusal as fatal.
tags: [refusal]
sink: {mode: driven, needs: [settings]}
faults:
  - when: {committed: 1}
    do: revoke_permission
    until: sink_error
expect:
  - error: {contains: authorization failed, count: {at_least: 1}}
  - refusals: {exactly: 0}
