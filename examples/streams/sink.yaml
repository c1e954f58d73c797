version: 1
name: Kafka Streams with exactly_once_v2
mode: pipeline
build: [mvn, --batch-mode, --quiet, compile, "dependency:copy-dependencies"]
command: [java, "@../quick-start.jvm", "--class-path=target/classes:target/dependency/*", Pipeline]
startup: 15s
# With a shorter one, a busy machine is enough to bring out the bug of late-offsets-reply.yaml.
timeouts: {call: 10s}
claims: {order: true, headers: true}
