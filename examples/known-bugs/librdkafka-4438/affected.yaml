version: 1
name: confluent-kafka 2.2.0
mode: driven
build: [python3.9, -m, pip, install, --quiet, --target, .packages/2.2.0, confluent-kafka==2.2.0]
command: [python3.9, ../python/idempotent.py, linger.ms=0, batch.num.messages=1]
env: {PYTHONPATH: .packages/2.2.0}
claims: {delivery: idempotent}
