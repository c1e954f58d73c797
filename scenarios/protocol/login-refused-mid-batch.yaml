version: 1
description: In mid-batch the connections are reset, and logins fail for a while.
tags: [security]
security: {tls: true, sasl: true}
faults:
  - when: {request: Produce, batch: 2, phase: after}
    do: refuse_login
    for: 300ms
