#!/bin/sh
# One cluster is both source and target, and a router gives the copy the output topic's name.
# Each worker reaches the cluster at a port of its own, so it reads that from its environment.
set -eu
cure=${CURE:+'"header.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",'}
curl --silent --show-error --fail --request PUT --json @- "$CONNECTOR/config" <<END
{
  "connector.class": "org.apache.kafka.connect.mirror.MirrorSourceConnector",
  "exactly.once.support": "required",
  "source.cluster.alias": "${ONECOPY_ID}-source",
  "target.cluster.alias": "${ONECOPY_ID}-target",
  "source.cluster.bootstrap.servers": "\${env:ONECOPY_BOOTSTRAP}",
  "target.cluster.bootstrap.servers": "\${env:ONECOPY_BOOTSTRAP}",
  "source.consumer.isolation.level": "read_committed",
  $cure
  "topics": "${ONECOPY_INPUT_TOPIC}",
  "replication.factor": "-1",
  "offset-syncs.topic.replication.factor": "-1",
  "transforms": "route",
  "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
  "transforms.route.regex": ".*",
  "transforms.route.replacement": "${ONECOPY_OUTPUT_TOPIC}"
}
END
