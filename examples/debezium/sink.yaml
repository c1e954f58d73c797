version: 1
name: Debezium on Kafka Connect
mode: pipeline
build: [mvn, --batch-mode, --quiet, "dependency:copy-dependencies"]
command: [../connect/worker.sh]
env:
  CONNECTOR: http://127.0.0.1:${ONECOPY_FREE_PORT}/connectors/outbox
postgres:
  schema: schema.sql
  input: INSERT INTO outbox (key, value) VALUES ($1, $2)
ready: {port: "${ONECOPY_FREE_PORT}"}
# Each worker reaches the database at a port of its own, so it reads the port from its environment.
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
      "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
      "database.hostname": "${PGHOST}",
      "database.port": "${env:PGPORT}",
      "database.user": "${PGUSER}",
      "database.password": "${PGPASSWORD}",
      "database.dbname": "${PGDATABASE}",
      "plugin.name": "pgoutput",
      "slot.name": "${PGDATABASE}",
      "topic.prefix": "${ONECOPY_ID}",
      "key.converter": "org.apache.kafka.connect.storage.StringConverter",
      "value.converter": "org.apache.kafka.connect.storage.StringConverter",
      "transforms": "outbox",
      "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
      "transforms.outbox.table.field.event.key": "key",
      "transforms.outbox.table.field.event.payload": "value",
      "transforms.outbox.route.topic.replacement": "${ONECOPY_OUTPUT_TOPIC}"
    }
  - http://127.0.0.1:${ONECOPY_FREE_PORT}/connectors/outbox/config
startup: 30s
