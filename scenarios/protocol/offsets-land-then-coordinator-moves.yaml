version: 1
description: The broker takes the sink's position, and says that it is no longer the coordinator.
tags: [error, offsets]
faults:
  - when: {request: TxnOffsetCommit, batch: 2, phase: after}
    do: error
    code: NOT_COORDINATOR
proves: [retry]
