version: 1
name: Kafka Streams windowed count
mode: pipeline
build: [mvn, --batch-mode, --quiet, compile, "dependency:copy-dependencies"]
command: [java, "@../quick-start.jvm", "--class-path=target/classes:target/dependency/*", WindowedCount]
startup: 15s
topics: {partitions: 4}
input:
  command: [./clicks.sh]
  closing: {file: closing.jsonl}
output: same_as_clean_run
# Kafka Streams 4.4.0 skips the records that it had fetched, in a race: see ../../docs/scoreboard.md.
# A count that misses some is a record that the clean run does not have.
known_failures:
  core/late-commit-reply: [lost, unexpected, pass]
  core/late-offsets-reply: [lost, unexpected, pass]
