version: 1
description: A refused record is reported once, however often its batch is replayed.
tags: [refusal, outage]
sink: {mode: driven, needs: [refusals]}
workload: {oversized: [100]}
timeouts: {delivery: 1s}
faults:
  - when: {request: Produce, batch: 2, phase: after}
    do: outage
    until: delivery_timeout
expect:
  - no_restart
  - refusals: {exactly: 1}
proves: [aborted_copy]
