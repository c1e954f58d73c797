version: 1
name: confluent-kafka 1.8.2
mode: driven
build: [python3.9, -m, pip, install, --quiet, --target, .packages/1.8.2, confluent-kafka==1.8.2]
command: [python3.9, ../python/idempotent.py, topic.metadata.refresh.interval.ms=200]
env: {PYTHONPATH: .packages/1.8.2}
claims: {delivery: idempotent}
