version: 1
description: The sink starts before its output topic exists.
tags: [broker-side, start]
faults:
  - when: start
    do: missing_topic
    for: 500ms
