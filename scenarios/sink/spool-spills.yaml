version: 1
description: A batch that is mostly in the spool's file is replayed whole.
tags: [spool, outage]
sink: {mode: driven, needs: [metrics, settings], settings: {spool_memory: 16KiB}}
workload: {batches: 2, records: 300, value_size: 2KiB, headers: true, nulls: true, binary: true}
timeouts: {delivery: 1s}
faults:
  - when: {request: Produce, batch: 2, phase: after}
    do: outage
    until: delivery_timeout
expect:
  - no_restart
  - metric: {name: spool_bytes, peak: {at_least: 262144}}
proves: [aborted_copy]
