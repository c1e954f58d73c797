version: 1
description: A batch of 1 GiB is aborted near its end and committed from the spool, in under 256 MiB.
tags: [spool, memory]
workload: {batches: 1, records: 16384, value_size: 64KiB}
timeouts: {transaction: 10m, delivery: 5m}
sink: {mode: driven, needs: [settings], settings: {strategy: spool}}
faults:
  # The progress record follows the batch's last record.
  - when: {request: Produce, topic: progress, batch: 1, phase: before}
    do: error
    code: INVALID_RECORD
expect:
  - no_restart
  - memory_below: 256MiB
proves: [aborted_copy]
