version: 1
description: In mid-batch, one partition has no leader for a while.
tags: [metadata]
faults:
  - when: {request: Produce, batch: 2, partition: 1}
    do: metadata
    says: {no_leader: 1}
    for: 500ms
