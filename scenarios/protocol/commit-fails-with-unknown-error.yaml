version: 1
description: The commit does not stand, and the error does not say so.
tags: [error, commit]
faults:
  - when: {request: EndTxn, batch: 2}
    do: error
    code: UNKNOWN_SERVER_ERROR
proves: [aborted_copy]
