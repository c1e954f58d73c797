"""A pipeline that reads ahead of what it writes, and exits on any error.

It is correct unless its argument names one of `MISTAKES`. With STATE set, it writes a running
count for each key, and keeps the counts in its state folder and in a changelog.
"""

import json
import signal
import sys
import threading
from collections import deque
from os import environ
from pathlib import Path

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

MISTAKES = {
    "none",
    "keeps-revoked",  # it still writes what it had read from a partition that was revoked
    "keeps-lost",  # the same for a partition that it lost with its session
    "commits-on-stop",  # as it stops, it commits the offsets of all that it has read
    "waits-for-gap",  # its position never moves past a missing offset
    "counts-offsets",  # it adds the number of records to the first offset
    "latest-on-new-partition",
    "latest-on-deleted-input",
    "exits-on-deleted-input",  # no mistake: it fails loudly
    "plain-dead-letters",  # it writes them outside the transaction
    "no-restore",  # it trusts whatever is in its state folder
    "restores-only-if-empty",
    "stale-state",  # it does not restore a partition that it has had before
}
MISTAKE = sys.argv[1]
assert MISTAKE in MISTAKES, f"no such mistake: {MISTAKE}"
ID, INPUT = environ["ONECOPY_ID"], environ["ONECOPY_INPUT_TOPIC"]
CHANGELOG = f"{ID}-changelog"
READ_AHEAD, PER_TRANSACTION = 600, 150
RESETS = {"latest-on-deleted-input": "latest", "exits-on-deleted-input": "error"}

client = {"bootstrap.servers": environ["ONECOPY_BOOTSTRAP"], "metadata.recovery.strategy": "none"}
reading = client | {"group.id": ID, "enable.auto.commit": False, "fetch.wait.max.ms": 50}
consumer = Consumer(
    reading
    | {
        "auto.offset.reset": RESETS.get(MISTAKE, "earliest"),
        "heartbeat.interval.ms": 300,
        "session.timeout.ms": 6000,
        "max.poll.interval.ms": 7000,
    }
)
producer = Producer(
    client
    | {
        "transactional.id": f"{ID}-{environ['ONECOPY_INSTANCE']}",
        "transaction.timeout.ms": environ["ONECOPY_TRANSACTION_TIMEOUT_MS"],
        "delivery.timeout.ms": environ["ONECOPY_DELIVERY_TIMEOUT_MS"],
    }
)
plain = Producer(client) if MISTAKE == "plain-dead-letters" else None
waiting: deque[Message] = deque()
next_offsets: dict[int, int] = {}
counts: dict[int, dict[str, int]] = {}


def state_file(partition: int) -> Path:
    return Path(environ["ONECOPY_STATE_DIR"], f"{partition}.json")


def restore(partition: int) -> None:
    file = state_file(partition)
    if MISTAKE == "stale-state" and partition in counts:
        return
    if MISTAKE == "no-restore" or (MISTAKE == "restores-only-if-empty" and file.exists()):
        counts[partition] = json.loads(file.read_text()) if file.exists() else {}
        return
    counts[partition] = {}
    reader = Consumer(reading | {"group.id": f"{ID}-restore", "enable.partition.eof": True})
    reader.assign([TopicPartition(CHANGELOG, partition, OFFSET_BEGINNING)])
    while True:
        change = reader.poll(1)
        if change and change.error():
            assert change.error().code() == KafkaError._PARTITION_EOF
            return reader.close()
        if change:
            counts[partition][change.key().decode()] = int(change.value())


def assigned(_, partitions: list[TopicPartition]) -> None:
    next_offsets.clear()
    # This waits for the last owner's transaction, so its changes are in the changelog by now.
    for each, stored in zip(partitions, consumer.committed(partitions), strict=True):
        is_new = MISTAKE == "latest-on-new-partition" and each.partition not in first_partitions
        if stored.offset < 0:
            each.offset = OFFSET_END if is_new else OFFSET_BEGINNING
        if "STATE" in environ:
            restore(each.partition)
    consumer.assign(partitions)


def forget_unless(mistake: str):
    return lambda *_: None if mistake == MISTAKE else waiting.clear()


def offsets_after(messages) -> list[TopicPartition]:
    for message in messages:
        expected = next_offsets.setdefault(message.partition(), message.offset())
        if MISTAKE == "counts-offsets":
            next_offsets[message.partition()] += 1
        elif MISTAKE != "waits-for-gap" or expected == message.offset():
            next_offsets[message.partition()] = message.offset() + 1
    return [TopicPartition(INPUT, *position) for position in next_offsets.items()]


def write(message: Message) -> None:
    key, value, partition = message.key(), message.value(), message.partition()
    if "STATE" in environ:
        count = counts[partition][key.decode()] = counts[partition].get(key.decode(), 0) + 1
        value = str(count)
        producer.produce(CHANGELOG, value, key, partition)
    elif value and not value.endswith(b"}"):
        report = json.dumps({"error": "not JSON", "record": value.decode()})
        (plain or producer).produce(f"{ID}-dead-letters", report)
        return plain and plain.flush()
    producer.produce(environ["ONECOPY_OUTPUT_TOPIC"], value, key, headers=message.headers())


def transact() -> None:
    messages = [waiting.popleft() for _ in range(min(PER_TRANSACTION, len(waiting)))]
    producer.begin_transaction()
    for message in messages:
        write(message)
    producer.flush()
    group = consumer.consumer_group_metadata()
    try:
        producer.send_offsets_to_transaction(offsets_after(messages), group)
    except KafkaException as failure:
        if MISTAKE != "keeps-lost" or not failure.args[0].txn_requires_abort():
            raise
        # It tries these records again until it is back in its group, which takes a poll.
        producer.abort_transaction()
        waiting.extendleft(reversed(messages))
        return waiting.extend(each for each in consumer.consume(1, 0.02) if not each.error())
    producer.commit_transaction()
    for partition, state in counts.items():
        state_file(partition).write_text(json.dumps(state))


stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())
producer.init_transactions()
first_partitions = set(consumer.list_topics(INPUT).topics[INPUT].partitions)
consumer.subscribe(
    [INPUT],
    on_assign=assigned,
    on_revoke=forget_unless("keeps-revoked"),
    on_lost=forget_unless("keeps-lost"),
)
while not stop.is_set():
    while len(waiting) < READ_AHEAD and (message := consumer.poll(0.02)) is not None:
        if message.error():
            raise KafkaException(message.error())
        waiting.append(message)
    if waiting:
        transact()
if MISTAKE == "commits-on-stop" and waiting:
    consumer.commit(offsets=offsets_after(waiting), asynchronous=False)
consumer.close()
