version: 1
description: A partition has no leader just as the sink checks its first write after an abort.
tags: [replay]
sink: {mode: driven}
workload: {batches: 3, records: 30, partitions: 2, aborted: [1]}
faults:
  - when: {request: Produce, batch: 2}
    do: metadata
    says: {no_leader: 0}
    for: 1s
