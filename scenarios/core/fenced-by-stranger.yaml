version: 1
description: Another producer takes the transactional id just before the commit.
tags: [fencing]
faults:
  - when: {request: EndTxn, batch: 2}
    do: fence
proves: [fenced, aborted_copy, restart]
