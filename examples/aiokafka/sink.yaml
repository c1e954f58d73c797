version: 1
name: Python pipeline on aiokafka
mode: pipeline
build: [./build.sh]
command: [.venv/bin/python, pipeline.py]
claims: {order: true}
