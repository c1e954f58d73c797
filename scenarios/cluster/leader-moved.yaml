version: 1
description: A partition gets a new leader in mid-batch, and the old one refuses the write.
tags: [failover]
broker: {nodes: 3}
# Long enough for a slow failover.
timeouts: {transaction: 60s, delivery: 60s}
faults:
  - when: {request: Produce, batch: 2, partition: 0}
    do: move_leader
    partition: 0
proves: [retry]
