version: 1
description: Writes are forbidden for a while. The sink says so once, drops nothing and keeps trying.
tags: [refusal]
sink: {mode: driven, needs: [health, settings]}
faults:
  - when: {request: Produce, batch: 2}
    do: revoke_permission
    until: sink_error
expect:
  - no_restart
  - error: {contains: authorization failed, fatal: false}
  - error: {}
  - refusals: {exactly: 0}
  - unhealthy_then_healthy
