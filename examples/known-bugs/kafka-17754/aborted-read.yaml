version: 1
description: A commit that lingered in the network commits the first half of a transaction that aborts.
workload: {batches: 3, records: 2, partitions: 2, aborted: [3]}
faults:
  - when: {request: EndTxn, batch: 2}
    do: hold_request
    until: {during: 2}
  # The second record goes to a partition that is new to the transaction, once the commit has landed.
  - when: {request: Produce, batch: 3}
    do: delay_reply
    for: 1s
proves: [late_request]
