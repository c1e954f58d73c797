version: 1
description: Each node in turn is restarted gracefully while a transaction is open.
tags: [failover]
broker: {nodes: 3}
# Long enough for a slow failover.
timeouts: {transaction: 60s, delivery: 60s}
faults:
  - when: {request: Produce, batch: 1, phase: after}
    do: restart_broker
    target: {node: 0}
  - when: {request: EndTxn, batch: 2, after: 1}
    do: restart_broker
    target: {node: 1}
  - when: {request: EndTxn, batch: 3, phase: after, after: 2}
    do: restart_broker
    target: {node: 2}
