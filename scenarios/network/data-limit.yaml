version: 1
description: The connection closes in the middle of a write.
tags: [toxic, produce]
faults:
  - when: {request: Produce, batch: 2}
    do: toxic
    on: requests
    limit_data: 100
    for: 300ms
proves: [retry]
