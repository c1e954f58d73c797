version: 1
mode: pipeline
build: [../../examples/python/build.sh]
command: [../../examples/python/.venv/bin/python, copier.py]
