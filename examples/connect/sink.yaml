version: 1
name: Kafka Connect source connector with exactly-once support
mode: pipeline
build: [mvn, --batch-mode, --quiet, compile, "dependency:copy-dependencies"]
command: [./worker.sh]
env:
  CONNECTOR: http://127.0.0.1:${ONECOPY_FREE_PORT}/connectors/copy
ready: {port: "${ONECOPY_FREE_PORT}"}
# The offsets get a topic of their own. A transaction that a killed task has left open on the
# workers' common one would keep every worker from starting until it has expired.
after_start:
  - curl
  - --silent
  - --show-error
  - --fail
  - --request
  - PUT
  - --json
  - |
    {
      "connector.class": "CopyConnector",
      "exactly.once.support": "required",
      "offsets.storage.topic": "${ONECOPY_ID}-copy-offsets",
      "from": "${ONECOPY_INPUT_TOPIC}",
      "to": "${ONECOPY_OUTPUT_TOPIC}"
    }
  - http://127.0.0.1:${ONECOPY_FREE_PORT}/connectors/copy/config
startup: 30s
