version: 1
description: The sink is killed with a whole batch written and its commit not yet at the broker.
tags: [commit, kill]
faults:
  - when: {request: EndTxn, batch: 2, phase: before}
    do: kill_sink
proves: [restart, aborted_copy]
