version: 1
description: An abort that lingered in the network aborts the first half of the next transaction.
workload: {batches: 3, records: 2, partitions: 2, aborted: [2]}
faults:
  - when: {request: EndTxn, outcome: abort, batch: 2}
    do: hold_request
    until: {during: 2}
  # The second record goes to a partition that is new to the transaction, once the abort has landed.
  - when: {request: Produce, batch: 3}
    do: delay_reply
    for: 1s
proves: [late_request]
