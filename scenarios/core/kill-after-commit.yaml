version: 1
description: The sink is killed when its commit has landed and it does not know.
tags: [commit, kill]
faults:
  - when: {request: EndTxn, batch: 2, phase: after}
    do: kill_sink
proves: [restart, fed_again]
