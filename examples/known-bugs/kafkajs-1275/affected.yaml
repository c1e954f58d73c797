version: 1
name: KafkaJS 2.2.4
mode: driven
build: [npm, install, --prefix, ../kafkajs, --omit=dev, --no-audit, --no-fund, --no-package-lock]
command: [node, ../kafkajs/sink.js]
