version: 1
name: confluent-kafka 2.16.2
mode: driven
build: [python3, -m, pip, install, --quiet, --target, .packages/2.16.2, confluent-kafka==2.16.2]
command: [python3, ../python/idempotent.py]
env: {PYTHONPATH: .packages/2.16.2}
claims: {delivery: idempotent}
security: {tls: true}
