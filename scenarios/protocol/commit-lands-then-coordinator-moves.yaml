version: 1
description: The commit stands, and the broker says that it is no longer the coordinator.
tags: [error, commit]
faults:
  - when: {request: EndTxn, batch: 2, phase: after}
    do: error
    code: NOT_COORDINATOR
proves: [retry]
