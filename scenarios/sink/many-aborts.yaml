version: 1
description: Six transactions in a row fail, and the sink does not give up.
tags: [refusal]
sink: {mode: driven, needs: [metrics, settings]}
faults:
  - when: {request: EndTxn, batch: 2, phase: before}
    do: error
    code: UNKNOWN_SERVER_ERROR
    times: 6
expect:
  - no_restart
  - error: {fatal: false}
  - metric: {name: aborts, peak: {at_least: 6}}
proves: [two_aborted_copies]
