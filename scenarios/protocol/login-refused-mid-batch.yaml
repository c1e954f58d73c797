version: 1
description: In mid-batch the connections are reset, and logins fail for a while.
tags: [security]
security: {tls: true, sasl: true}
# A sink that takes the reference sink's settings also reads the variables for TLS and SASL.
sink: {needs: [settings]}
faults:
  - when: {request: Produce, batch: 2, phase: after}
    do: refuse_login
    for: 300ms
