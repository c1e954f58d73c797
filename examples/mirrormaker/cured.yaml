version: 1
name: MirrorMaker 2 on Kafka Connect, cured
mode: pipeline
build: [mvn, --batch-mode, --quiet, "dependency:copy-dependencies"]
command: [../connect/worker.sh]
env:
  CURE: "1"
  CONNECTOR: http://127.0.0.1:${ONECOPY_FREE_PORT}/connectors/mirror
claims: {order: true, headers: true}
ready: {port: "${ONECOPY_FREE_PORT}"}
after_start: [./create-connector.sh]
startup: 30s
