version: 1
description: A write and its retry both land, and both are answered with an error that leaves that open.
workload: {batches: 4, records: 1, partitions: 1}
faults:
  - when: {request: Produce, batch: 2, phase: after}
    do: error
    code: NOT_ENOUGH_REPLICAS_AFTER_APPEND
    times: 2
