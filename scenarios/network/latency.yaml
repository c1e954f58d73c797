version: 1
description: Every reply is late.
tags: [toxic]
faults:
  - when: {request: Produce, batch: 2}
    do: toxic
    latency: 100ms
    until: {committed: 2}
