version: 1
name: kafka-python 2.2.15
mode: driven
build: [python3, -m, pip, install, --quiet, --target, .packages/2.2.15, kafka-python==2.2.15]
command: [python3, ../python/transactional.py]
env: {PYTHONPATH: .packages/2.2.15}
