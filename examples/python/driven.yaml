version: 1
name: Python driven sink on confluent-kafka
mode: driven
build: [./build.sh]
command: [.venv/bin/python, driven.py]
