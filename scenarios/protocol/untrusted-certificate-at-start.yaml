version: 1
description: The first connection is shown an untrusted certificate, and all later ones a good one.
tags: [security, start]
security: {tls: true}
# A sink that takes the reference sink's settings also reads the variables for TLS and SASL.
sink: {needs: [settings]}
faults:
  - when: start
    do: tls
    failure: untrusted
