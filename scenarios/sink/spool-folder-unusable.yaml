version: 1
description: A folder that cannot take the spool's file holds the sink, with no commit.
tags: [spool]
sink:
  mode: driven
  needs: [settings]
  settings: {spool_memory: 1KiB, spool_folder: no-such-folder}
  restart: false
expect:
  - error: {contains: no-such-folder, fatal: true}
  - holds_at_batch: 1
