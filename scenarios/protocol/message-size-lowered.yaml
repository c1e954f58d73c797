version: 1
description: In mid-batch, the broker refuses every write as too large for a while.
tags: [broker-side]
faults:
  - when: {request: Produce, batch: 2}
    do: limit_message_size
    size: 128B
    for: 300ms
