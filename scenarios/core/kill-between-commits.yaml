version: 1
description: The sink is killed after each of the transactions that a batch takes, in turn.
tags: [commit, kill]
faults:
  - when: {request: EndTxn, each_commit: true, phase: after}
    do: kill_sink
