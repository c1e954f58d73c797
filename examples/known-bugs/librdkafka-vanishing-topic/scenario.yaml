version: 1
description: The topic vanishes from the metadata of an idle producer, and comes back.
workload: {batches: 5, records: 1, partitions: 1}
faults:
  - when: {committed: 2}
    do: pause_source
    for: 3s
  - when: {during: 1}
    do: metadata
    says: unknown_topic
    for: 1500ms
