version: 1
description: Requests are late by varying times, so connections overtake each other.
tags: [toxic]
faults:
  - when: {request: Produce, batch: 2}
    do: toxic
    on: requests
    latency: 50ms
    jitter: 50ms
    until: {committed: 3}
