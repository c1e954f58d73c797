version: 1
description: Bundles close by their size.
tags: [bundles]
sink:
  mode: driven
  needs: [bundles, metrics, settings]
  settings: {bundle_bytes: 25KiB, bundle_age: 1s}
workload: {bundles: true, batches: 1, value_size: 1KiB}
expect:
  - acknowledgements: {at_least: 5}
  - metric: {name: committed_records, peak: {exactly: 103}}
