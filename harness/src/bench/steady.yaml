version: 1
description: No fault, and enough batches to measure the sink's speed.
# The first batch is not measured.
workload: {batches: 101, records: 1000, partitions: 3, value_size: 512B}
