version: 1
description: The broker takes the sink's position, and the reply is lost.
tags: [offsets]
faults:
  - when: {request: TxnOffsetCommit, batch: 2}
    do: drop_reply
proves: [retry]
