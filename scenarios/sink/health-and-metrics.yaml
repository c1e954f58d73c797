version: 1
description: An outage shows in the health and the metrics, and needs no restart.
tags: [outage, health]
sink: {mode: driven, needs: [health, metrics]}
timeouts: {delivery: 1s}
faults:
  - when: {request: Produce, batch: 2, phase: after}
    do: outage
    until: delivery_timeout
expect:
  - no_restart
  - unhealthy_then_healthy
  - metric: {name: aborts, peak: {at_least: 1}}
  - metric: {name: delivery_errors, peak: {at_least: 1}}
  - metric: {name: committed_records, peak: {exactly: 303}}
proves: [aborted_copy]
