version: 1
description: The transaction coordinator is killed before it sees the commit, and another node takes over.
tags: [commit, failover]
broker: {nodes: 3}
# Long enough for a slow failover.
timeouts: {transaction: 60s, delivery: 60s}
faults:
  - when: {request: EndTxn, batch: 2}
    do: kill_broker
    target: coordinator
    until: {committed: 2}
proves: [retry]
