version: 1
description: A commit that outlasts the call timeout is retried, with no abort and no restart.
tags: [commit, health]
sink: {mode: driven, needs: [health, metrics]}
timeouts: {call: 500ms}
faults:
  - when: {request: EndTxn, batch: 2}
    do: delay_reply
    until: call_timeout
expect:
  - no_restart
  - unhealthy_then_healthy
  - metric: {name: commit_retries, peak: {at_least: 1}}
  - metric: {name: aborts, peak: {exactly: 0}}
