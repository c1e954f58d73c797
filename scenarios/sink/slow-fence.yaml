version: 1
description: A replacement's first attempt to fence is lost, while the old instance can still commit.
tags: [fencing]
sink: {mode: driven}
faults:
  - when: {committed: 1}
    do: replace_sink
  - when: {request: InitProducerId, instance: 2}
    do: drop_request
    for: 1s
proves: [fenced]
