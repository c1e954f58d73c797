version: 1
description: The sink is killed after a commit that another producer's open transaction still hides.
tags: [broker-side, kill]
faults:
  - when: {committed: 1}
    do: open_transaction
    topic: progress
    for: 2s
  - when: {request: EndTxn, batch: 2, phase: after}
    do: kill_sink
proves: [restart]
