version: 1
description: The coordinator is still loading when the sink asks for its producer id.
tags: [error, start]
faults:
  - when: {request: InitProducerId}
    do: error
    code: COORDINATOR_LOAD_IN_PROGRESS
    times: 2
proves: [retry]
