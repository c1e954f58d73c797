version: 1
description: Records are written, and the reply that says so is lost.
tags: [produce]
faults:
  - when: {request: Produce, batch: 2}
    do: drop_reply
proves: [retry]
