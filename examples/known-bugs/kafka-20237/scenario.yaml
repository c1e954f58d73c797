version: 1
description: The first TLS handshake meets an untrusted certificate, and all later ones a good one.
security: {tls: true}
workload: {batches: 2, records: 1, partitions: 1}
timeouts: {call: 2s, delivery: 2s, transaction: 5s}
faults:
  - when: start
    do: tls
    failure: untrusted
