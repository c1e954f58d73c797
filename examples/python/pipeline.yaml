version: 1
name: Python pipeline on confluent-kafka
mode: pipeline
build: [./build.sh]
command: [.venv/bin/python, pipeline.py]
claims: {order: true, headers: true}
