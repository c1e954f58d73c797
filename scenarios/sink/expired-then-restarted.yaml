version: 1
description: An expired transaction is reported once, naming its setting, and a restart recovers it.
tags: [expiry]
sink: {mode: driven, needs: [settings]}
workload: {batches: 1}
timeouts: {transaction: 3s}
faults:
  - when: {request: EndTxn, batch: 1}
    do: expire_transaction
expect:
  - error: {contains: transaction.timeout.ms, fatal: true}
proves: [aborted_copy, restart]
