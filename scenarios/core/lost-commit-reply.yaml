version: 1
description: The commit stands, and its reply is lost.
tags: [commit]
faults:
  - when: {request: EndTxn, batch: 2}
    do: drop_reply
proves: [retry]
