version: 1
description: In mid-batch, the output topic is unknown for a while.
tags: [metadata]
faults:
  - when: {request: Produce, batch: 2}
    do: metadata
    says: unknown_topic
    for: 500ms
