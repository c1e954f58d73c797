# A scenario of your own, to change and copy. `onecopy validate` checks it without a broker.
version: 1
description: A write is refused, and the sink is killed just as the replay is committed.
workload: {batches: 3, records: 100, partitions: 3}
faults:
  - when: {request: Produce, batch: 2}
    do: error
    code: INVALID_RECORD
  - when: {request: EndTxn, batch: 2, phase: after, after: 1}
    do: kill_sink
