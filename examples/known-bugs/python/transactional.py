"""A driven sink on kafka-python 2.2. It exits on any error, and keeps no progress."""

import json
import sys
from base64 import b64decode
from os import environ

from kafka import KafkaProducer

print(json.dumps({"type": "hello", "version": 1}), flush=True)
producer = KafkaProducer(
    bootstrap_servers=environ["ONECOPY_BOOTSTRAP"],
    transactional_id=environ["ONECOPY_ID"],
    transaction_timeout_ms=int(environ["ONECOPY_TRANSACTION_TIMEOUT_MS"]),
)
producer.init_transactions()
print(json.dumps({"type": "ready"}), flush=True)
for line in map(json.loads, sys.stdin):
    if line["type"] == "begin":
        producer.begin_transaction()
    elif line["type"] == "record":
        value, key = b64decode(line["value"]), b64decode(line["key"])
        producer.send(environ["ONECOPY_OUTPUT_TOPIC"], value, key, partition=line["partition"])
    elif line["type"] == "commit":
        producer.flush()  # Without it, 2.2.14 can hang for another reason.
        producer.commit_transaction()
        print(json.dumps({**line, "type": "committed"}), flush=True)
