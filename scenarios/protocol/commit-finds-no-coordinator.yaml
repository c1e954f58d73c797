version: 1
description: The coordinator is not available for a commit, twice.
tags: [error, commit]
faults:
  - when: {request: EndTxn, batch: 2}
    do: error
    code: COORDINATOR_NOT_AVAILABLE
    times: 2
proves: [retry]
