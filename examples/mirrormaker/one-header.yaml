version: 1
description: A record with a header is copied, with no fault.
workload: {batches: 1, records: 1, partitions: 1, headers: true}
