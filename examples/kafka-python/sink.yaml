version: 1
name: Python pipeline on kafka-python
mode: pipeline
build: [./build.sh]
command: [.venv/bin/python, pipeline.py]
claims: {order: true}
