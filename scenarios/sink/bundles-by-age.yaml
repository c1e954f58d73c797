version: 1
description: A bundle closes while the input is idle, and nothing follows it.
tags: [bundles]
sink: {mode: driven, needs: [bundles, metrics, settings], settings: {bundle_age: 50ms}}
workload: {bundles: true, batches: 2, records: 10}
watch: 500ms
expect:
  - metric: {name: committed_records, peak: {exactly: 23}}
