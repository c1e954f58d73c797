version: 1
name: kafka-clients 4.4.0, transactional
mode: driven
build: [mvn, --batch-mode, --quiet, --file, ../java, compile, "dependency:copy-dependencies"]
command:
  - java
  - "@../../quick-start.jvm"
  - --class-path=../java/target/classes:../java/target/dependency/*
  - Transactional
