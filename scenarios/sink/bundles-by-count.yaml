version: 1
description: Bundles close by their number of records, and a null key stays null.
tags: [bundles]
sink:
  mode: driven
  needs: [bundles, metrics, settings]
  settings: {bundle_records: 50, bundle_age: 1s}
workload: {bundles: true, partitions: 1, nulls: true}
# The closing record is a bundle of its own, which only its age can close.
expect:
  - acknowledgements: {at_least: 7}
  - metric: {name: committed_records, peak: {exactly: 301}}
