version: 1
description: A commit never reaches the broker.
tags: [commit]
faults:
  - when: {request: EndTxn, batch: 2}
    do: drop_request
proves: [retry]
