version: 1
name: SmallRye Reactive Messaging on Quarkus, on the consumer group protocol
mode: pipeline
build: [mvn, --batch-mode, --quiet, compile, "jar:jar", "quarkus:build"]
command: [java, "@../quick-start.jvm", -jar, target/quarkus-app/quarkus-run.jar]
startup: 30s
env: {KAFKA_GROUP_PROTOCOL: consumer}
