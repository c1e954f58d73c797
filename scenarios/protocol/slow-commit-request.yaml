version: 1
description: The commit is slow to reach the broker.
tags: [late, commit]
faults:
  - when: {request: EndTxn, batch: 2}
    do: delay_request
    for: 300ms
