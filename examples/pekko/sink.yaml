version: 1
name: Pekko Connectors Kafka
mode: pipeline
build: [mvn, --batch-mode, --quiet, compile, "dependency:copy-dependencies"]
command: [java, "@../quick-start.jvm", "--class-path=target/classes:target/dependency/*", Pipeline]
startup: 30s
# See ../../docs/scoreboard.md.
known_failures:
  core/evicted: [duplicate, pass]
  core/paused-replaced-woken: duplicate
