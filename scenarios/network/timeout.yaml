version: 1
description: A commit reaches the broker, and no reply comes back until the sink has stopped waiting.
tags: [toxic, commit]
timeouts: {call: 1s}
faults:
  - when: {request: EndTxn, batch: 2}
    do: toxic
    timeout: 0s
    until: call_timeout
proves: [retry]
