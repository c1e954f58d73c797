version: 1
description: The coordinator cannot be found at first.
tags: [error, start]
faults:
  - when: {request: FindCoordinator}
    do: error
    code: COORDINATOR_NOT_AVAILABLE
    times: 2
