version: 1
description: Records that the client cannot send are refused, among them a batch's first and last.
tags: [refusal]
sink: {mode: driven, needs: [refusals]}
workload: {oversized: [100, 150, 299]}
expect:
  - no_restart
  - refusals: {exactly: 3}
