version: 1
description: An outage keeps a transaction from being opened, and outlasts the delivery timeout.
# librdkafka then aborts a transaction that the broker never opened, and takes the refusal as fatal.
tags: [outage]
sink: {mode: driven}
timeouts: {delivery: 1s}
faults:
  - when: {request: AddPartitionsToTxn, batch: 2}
    do: outage
    until: delivery_timeout
