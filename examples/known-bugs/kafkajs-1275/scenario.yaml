version: 1
description: The first commit finds no coordinator.
workload: {batches: 2, records: 1, partitions: 1}
faults:
  - when: {request: EndTxn, batch: 1}
    do: error
    code: COORDINATOR_NOT_AVAILABLE
