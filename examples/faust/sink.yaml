version: 1
name: Faust
mode: pipeline
build: [../venv.sh]
command: [.venv/bin/python, pipeline.py, worker, --without-web, --loglevel=info]
startup: 20s
claims: {order: true}
# Any scenario that restarts it may duplicate records too.
known_failures:
  core/kill-before-offsets: duplicate
  core/partitions-added: [lost, duplicate]
  core/refused-produce: lost
  protocol/message-size-lowered: lost
  protocol/permission-revoked: lost
