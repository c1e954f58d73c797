version: 1
description: The transaction coordinator is killed when the commit stands, before the sink knows it.
tags: [commit, failover]
broker: {nodes: 3}
# The commit call times out during the failover, on a commit that stands.
timeouts: {call: 1s, transaction: 60s, delivery: 60s}
faults:
  - when: {request: EndTxn, batch: 2, phase: after}
    do: kill_broker
    target: coordinator
    until: {committed: 2}
proves: [retry]
