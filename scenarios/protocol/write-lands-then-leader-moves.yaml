version: 1
description: A write lands, and the broker says that it is no longer the leader.
tags: [error, produce]
faults:
  - when: {request: Produce, batch: 2, phase: after}
    do: error
    code: NOT_LEADER_OR_FOLLOWER
proves: [retry]
