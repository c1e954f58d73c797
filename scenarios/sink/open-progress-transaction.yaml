version: 1
description: The sink restarts while its last progress record lies behind another producer's open transaction.
tags: [progress, kill]
sink: {mode: driven, needs: [settings]}
faults:
  - when: {committed: 1}
    do: open_transaction
    topic: progress
    until: {request: Fetch, nth: 8, during: 2}
  - when: {committed: 2}
    do: kill_sink
    feed_from: 2
proves: [restart, fed_again]
