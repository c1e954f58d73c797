"""A driven sink on confluent-kafka's idempotent producer. Arguments: more client settings, as K=V.

It runs on Python 3.9 too, the last for which confluent-kafka 1.8.2 has a wheel.
"""

import json
import sys
from base64 import b64decode
from functools import partial
from os import environ

from confluent_kafka import Producer


def say(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)


def delivered(number: int, error: object, _message: object) -> None:
    if error:
        say("failed", id=number, reason=str(error))


settings = {
    "bootstrap.servers": environ["ONECOPY_BOOTSTRAP"],
    "security.protocol": environ["ONECOPY_SECURITY_PROTOCOL"],
    "delivery.timeout.ms": environ["ONECOPY_DELIVERY_TIMEOUT_MS"],
    "enable.idempotence": "true",
}
if "ONECOPY_CA_FILE" in environ:
    settings["ssl.ca.location"] = environ["ONECOPY_CA_FILE"]
settings.update((name, value) for name, _, value in (each.partition("=") for each in sys.argv[1:]))

say("hello", version=1, capabilities=[])
producer = Producer(settings)
say("ready")
for line in map(json.loads, sys.stdin):
    if line["type"] == "record":
        producer.produce(
            environ["ONECOPY_OUTPUT_TOPIC"],
            b64decode(line["value"]),
            b64decode(line["key"]),
            line["partition"],
            on_delivery=partial(delivered, line["id"]),
        )
    elif line["type"] == "commit":
        producer.flush()  # It raises after a fatal error.
        say("committed", batch=line["batch"])
