version: 1
name: Java pipeline on kafka-clients
mode: pipeline
build: [mvn, --batch-mode, --quiet, compile, "dependency:copy-dependencies"]
command:
  - java
  # These three make it start sooner.
  - -XX:TieredStopAtLevel=1
  - -XX:+UseSerialGC
  - -XX:-UsePerfData
  - -Xmx256m
  - --class-path=target/classes:target/dependency/*
  - Pipeline
startup: 30s
claims: {order: true, headers: true}
