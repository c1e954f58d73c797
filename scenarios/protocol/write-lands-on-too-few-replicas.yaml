version: 1
description: A write and its retry land, and the broker says both times that replicas were lacking.
tags: [error, produce]
faults:
  - when: {request: Produce, batch: 2, phase: after, partition: 0}
    do: error
    code: NOT_ENOUGH_REPLICAS_AFTER_APPEND
    times: 2
proves: [retry]
