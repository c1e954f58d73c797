version: 1
description: A sink that is asked to stop does not wait for an outage to end.
tags: [stop, outage]
sink: {mode: driven, needs: [settings]}
faults:
  - when: {request: Produce, batch: 2, phase: after}
    do: outage
    until: {after: 2}
  - when: {during: 1}
    do: stop_sink
expect:
  - stops_within: 3s
proves: [restart, aborted_copy]
