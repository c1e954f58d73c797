version: 1
description: Two writes in flight are lost; the retry of the first is refused, and that of the second lands.
workload: {batches: 3, records: 2, partitions: 1}
sink: {restart: false}
faults:
  - when: {request: Produce, batch: 2}
    do: outage
    mode: black_hole
    for: 500ms
  - when: {request: Produce, after: 1}
    do: error
    code: NOT_ENOUGH_REPLICAS
    delay: 200ms
