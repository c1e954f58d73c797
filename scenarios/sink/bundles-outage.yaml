version: 1
description: A bundle is replayed whole after an outage.
tags: [bundles, outage]
sink:
  mode: driven
  needs: [bundles, settings]
  settings: {bundle_records: 37, bundle_age: 50ms}
workload: {bundles: true, headers: true, nulls: true}
timeouts: {delivery: 1s}
faults:
  - when: {request: Produce, batch: 2, phase: after}
    do: outage
    until: delivery_timeout
expect:
  - no_restart
proves: [aborted_copy]
