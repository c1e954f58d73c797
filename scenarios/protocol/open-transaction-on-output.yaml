version: 1
description: Another producer's transaction is open on the output topic while the sink commits.
tags: [broker-side]
faults:
  - when: {committed: 1}
    do: open_transaction
    until: {committed: 2}
