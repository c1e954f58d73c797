"""Orders in Avro. `orders.py make` prints the job's input, and `orders.py decode` its output."""

import json
import sys
from base64 import b64decode, b64encode
from io import BytesIO
from typing import Any

import fastavro

SCHEMA = fastavro.parse_schema(
    {
        "type": "record",
        "name": "Order",
        "fields": [
            {"name": "number", "type": "long"},
            {"name": "cents", "type": "long"},
            {"name": "checked_at", "type": "double", "default": 0},
        ],
    }
)


def encode(order: dict[str, Any]) -> bytes:
    encoded = BytesIO()
    fastavro.schemaless_writer(encoded, SCHEMA, order)
    return encoded.getvalue()


def decode(encoded: bytes) -> dict[str, Any]:
    order = fastavro.schemaless_reader(BytesIO(encoded), SCHEMA, None)
    assert isinstance(order, dict)
    return order


if __name__ == "__main__" and sys.argv[1] == "make":
    for number in range(400):
        value = encode({"number": number, "cents": number * 7919 % 20_000})
        print(json.dumps({"key": f"order-{number}", "value_base64": b64encode(value).decode()}))
elif __name__ == "__main__":
    for line in map(json.loads, sys.stdin):
        print(json.dumps({**line, "value": decode(b64decode(line["value_base64"]))}))
