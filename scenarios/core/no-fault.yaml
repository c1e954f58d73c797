version: 1
description: Nothing goes wrong.
workload: {batches: 3, records: 100, partitions: 3, headers: true, nulls: true}
