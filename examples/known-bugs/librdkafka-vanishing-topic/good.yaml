version: 1
name: confluent-kafka 1.9.0
mode: driven
build: [python3.9, -m, pip, install, --quiet, --target, .packages/1.9.0, confluent-kafka==1.9.0]
command: [python3.9, ../python/idempotent.py, topic.metadata.refresh.interval.ms=200]
env: {PYTHONPATH: .packages/1.9.0}
claims: {delivery: idempotent}
