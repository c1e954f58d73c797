version: 1
description: In mid-batch, the output topic is unknown for a while.
tags: [metadata]
# librdkafka may never fail the records that were waiting, so a sink has to time them out itself.
timeouts: {delivery: 2s}
faults:
  - when: {request: Produce, batch: 2}
    do: metadata
    says: unknown_topic
    for: 500ms
