"""A pipeline that exits on any fatal error. It is correct unless its environment says otherwise.

MISTAKE    one of `MISTAKES`
DEFAULTS   `shared` or `own`: leave the client's timeouts and session alone, and use one
           transactional id for all instances or one for each
TRANSFORM  one of `TRANSFORMS`
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from os import environ

from confluent_kafka import Consumer, KafkaException, Message, Producer, TopicPartition

MISTAKES = {
    "none",
    "no-transactions",
    "offsets-outside",
    "offsets-first",
    "no-rewind",
    "unfenced-assignment",
    "unfenced-group",
    "reads-uncommitted",
}


@dataclass
class Record:
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, str | bytes | None]] = field(default_factory=list)


def number(record: Record) -> int:
    """A record that has no key has a value."""
    return int(record.key[3:] if record.key else json.loads(record.value or b"")["id"])


def stamped(record: Record) -> Record:
    value = record.value and json.dumps({**json.loads(record.value), "at": 1}).encode()
    return Record(record.key, value, [*record.headers, ("hop", b"1")])


TRANSFORMS: dict[str, Callable[[Record], Record]] = {
    "none": lambda r: r,
    "key": lambda r: Record(b"%d" % number(r), b"other"),
    "header": lambda r: Record(b"other", b"other", [("source", b"%d" % number(r))]),
    "json": lambda r: Record(b"other", b'{"order":{"number":%d}}' % number(r)),
    "pattern": lambda r: Record(b"other", b"<order n='%d'/>" % number(r)),
    "stamped": stamped,
}

MISTAKE = environ.get("MISTAKE", "none")
assert MISTAKE in MISTAKES, f"no such mistake: {MISTAKE}"
DEFAULTS = environ.get("DEFAULTS")
TRANSFORM = TRANSFORMS[environ.get("TRANSFORM", "none")]
INPUT, OUTPUT = environ["ONECOPY_INPUT_TOPIC"], environ["ONECOPY_OUTPUT_TOPIC"]
ID = environ["ONECOPY_ID"]
MEMBER = f"{ID}-{environ['ONECOPY_INSTANCE']}"

# Rebootstrapping hangs librdkafka's send_offsets_to_transaction: see examples/README.md.
both: dict[str, str | int | bool] = {
    "bootstrap.servers": environ["ONECOPY_BOOTSTRAP"],
    "metadata.recovery.strategy": environ.get("RECOVERY", "none"),
}
writing = dict(both)
reading = both | {"group.id": ID, "enable.auto.commit": False, "auto.offset.reset": "earliest"}
if MISTAKE == "reads-uncommitted":
    reading["isolation.level"] = "read_uncommitted"
if MISTAKE == "no-transactions":
    writing["enable.idempotence"] = True
else:
    writing["transactional.id"] = ID if DEFAULTS == "shared" else MEMBER
if not DEFAULTS:
    writing["transaction.timeout.ms"] = environ["ONECOPY_TRANSACTION_TIMEOUT_MS"]
    writing["delivery.timeout.ms"] = environ["ONECOPY_DELIVERY_TIMEOUT_MS"]
    reading |= {"group.instance.id": MEMBER, "session.timeout.ms": 6000}
    reading["heartbeat.interval.ms"] = 500

producer, consumer = Producer(writing), Consumer(reading)
# It joins no group, so the broker has no generation to hold its offsets against.
outsider = Consumer(both | {"group.id": ID}) if MISTAKE == "unfenced-group" else None


def write(messages: list[Message]) -> None:
    for message in messages:
        headers = message.headers() or []
        assert isinstance(headers, list)
        record = TRANSFORM(Record(message.key(), message.value(), headers))
        producer.produce(OUTPUT, record.value, record.key, headers=record.headers)


def copy(messages: list[Message]) -> None:
    offsets = consumer.position(consumer.assignment())
    group = (outsider or consumer).consumer_group_metadata()
    if MISTAKE == "no-transactions":
        write(messages)
        producer.flush()
        consumer.commit(offsets=offsets, asynchronous=False)
        return
    if MISTAKE == "offsets-first":
        consumer.commit(offsets=offsets, asynchronous=False)
    producer.begin_transaction()
    write(messages)
    if MISTAKE not in ("offsets-first", "offsets-outside"):
        producer.send_offsets_to_transaction(offsets, group)
    producer.commit_transaction()
    if MISTAKE == "offsets-outside":
        consumer.commit(offsets=offsets, asynchronous=False)


def main() -> None:
    messages: list[Message] = []
    if MISTAKE != "no-transactions":
        producer.init_transactions()
    if MISTAKE == "unfenced-assignment":
        partitions = consumer.list_topics(INPUT).topics[INPUT].partitions
        consumer.assign([TopicPartition(INPUT, partition) for partition in partitions])
    else:
        consumer.subscribe([INPUT], on_revoke=lambda *_: messages.clear())
    while True:
        while (message := consumer.poll(0.05)) is not None:
            if message.error():
                raise KafkaException(message.error())
            messages.append(message)
        try:
            if messages:
                copy(messages)
        except KafkaException as failure:
            if not failure.args[0].txn_requires_abort():
                raise
            producer.abort_transaction()
            if MISTAKE != "no-rewind":
                first = {each.partition() or 0: each.offset() or 0 for each in reversed(messages)}
                for partition, offset in first.items():
                    consumer.seek(TopicPartition(INPUT, partition, offset))
        messages.clear()


main()
