version: 1
description: A batch of 48 MiB is committed in less memory than that.
tags: [spool, memory]
sink:
  mode: driven
  needs: [settings]
  settings: {spool_memory: 1MiB, client: {queue.buffering.max.kbytes: 2048}}
workload: {batches: 1, records: 768, value_size: 64KiB}
timeouts: {transaction: 2m, delivery: 1m}
expect:
  - no_restart
  - memory_below: 48MiB
