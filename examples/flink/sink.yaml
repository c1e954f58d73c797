version: 1
name: Flink with KafkaSink
mode: pipeline
build: [mvn, --batch-mode, --quiet, compile, "dependency:copy-dependencies"]
command:
  - java
  - "@../quick-start.jvm"
  - -Djava.io.tmpdir=${ONECOPY_STATE_DIR}
  - --class-path=target/classes:target/dependency/*
  - Job
env:
  GUARANTEE: ${GUARANTEE:-EXACTLY_ONCE}
startup: 60s
# Two clusters that run one job share no state: Flink relies on its own leader election.
second_instance: false
# A transaction that a checkpoint holds is never written again, so its records go with it.
known_failures:
  core/commit-after-expiry: lost
  core/fenced-by-stranger: lost
