version: 1
description: The first connection is shown an untrusted certificate, and all later ones a good one.
tags: [security, start]
security: {tls: true}
faults:
  - when: start
    do: tls
    failure: untrusted
