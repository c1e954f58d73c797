version: 1
description: The sink is asked to stop in mid-batch, and started again.
tags: [stop]
faults:
  - when: {request: Produce, batch: 2, phase: after}
    do: stop_sink
proves: [restart]
