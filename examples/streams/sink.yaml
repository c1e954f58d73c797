version: 1
name: Kafka Streams with exactly_once_v2
mode: pipeline
build: [mvn, --batch-mode, --quiet, compile, "dependency:copy-dependencies"]
command: [java, "@../quick-start.jvm", "--class-path=target/classes:target/dependency/*", Pipeline]
startup: 15s
claims: {order: true, headers: true}
# Kafka Streams 4.4.0 skips the records that it had fetched, in a race: see ../../docs/scoreboard.md.
known_failures:
  core/late-commit-reply: [lost, pass]
  core/late-offsets-reply: [lost, pass]
