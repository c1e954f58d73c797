version: 1
description: Requests and replies arrive in small pieces.
tags: [toxic]
faults:
  - when: {request: Produce, batch: 2}
    do: toxic
    on: requests
    slice: 200
    gap: 2ms
    until: {committed: 2}
  - when: {during: 1}
    do: toxic
    slice: 20
    gap: 2ms
    until: {committed: 3}
