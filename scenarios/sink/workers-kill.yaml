version: 1
description: The sink is killed when one worker's share of a batch is committed and another's is not.
tags: [workers, kill]
sink:
  mode: driven
  needs: [settings]
  settings: {workers: 2}
  guarantees: {atomic: false}
workload: {partitions: 4}
faults:
  - when: {request: EndTxn, batch: 2, nth: 1, phase: before}
    do: drop_request
    until: {during: 2}
  - when: {request: EndTxn, batch: 2, phase: after, during: 1}
    do: kill_sink
proves: [restart, aborted_copy, fed_again]
