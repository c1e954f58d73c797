version: 1
description: The producer is fenced between its write and its commit.
workload: {batches: 2, records: 1, partitions: 1}
timeouts: {transaction: 10s}
faults:
  - when: {request: EndTxn, batch: 1}
    do: fence
