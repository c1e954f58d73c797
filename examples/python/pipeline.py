"""Copies one topic to another, exactly once. A fatal error ends the process."""

from collections.abc import Callable
from os import environ

from confluent_kafka import Consumer, KafkaException, Message, Producer, TopicPartition

MAX_RECORDS = 500
CALL_TIMEOUT = int(environ["ONECOPY_CALL_TIMEOUT_MS"]) / 1000
# The same after a restart: the new process fences the old one and takes its place in the group.
MEMBER = f"{environ['ONECOPY_ID']}-{environ['ONECOPY_INSTANCE']}"

producer = Producer(
    {
        "bootstrap.servers": environ["ONECOPY_BOOTSTRAP"],
        "transactional.id": MEMBER,
        "transaction.timeout.ms": environ["ONECOPY_TRANSACTION_TIMEOUT_MS"],
        "delivery.timeout.ms": environ["ONECOPY_DELIVERY_TIMEOUT_MS"],
        # With the default, an outage hangs send_offsets_to_transaction: see ../README.md.
        "metadata.recovery.strategy": "none",
    }
)
consumer = Consumer(
    {
        "bootstrap.servers": environ["ONECOPY_BOOTSTRAP"],
        "group.id": environ["ONECOPY_ID"],
        "group.instance.id": MEMBER,
        "session.timeout.ms": 6000,
        "heartbeat.interval.ms": 500,
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
    }
)


def retry(call: Callable[[], None]) -> None:
    """A call that timed out may have taken effect. Only repeating it tells."""
    while True:
        try:
            return call()
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise


def copy(records: list[Message]) -> None:
    # With this, the broker refuses the offsets once the partitions have gone to another member.
    group = consumer.consumer_group_metadata()
    producer.begin_transaction()
    for record in records:
        producer.produce(
            environ["ONECOPY_OUTPUT_TOPIC"], record.value(), record.key(), headers=record.headers()
        )
    offsets = consumer.position(consumer.assignment())
    retry(lambda: producer.send_offsets_to_transaction(offsets, group, CALL_TIMEOUT))
    retry(lambda: producer.commit_transaction(CALL_TIMEOUT))


def rewind(records: list[Message]) -> None:
    first = {record.partition() or 0: record.offset() or 0 for record in reversed(records)}
    for partition, offset in first.items():
        consumer.seek(TopicPartition(environ["ONECOPY_INPUT_TOPIC"], partition, offset))


def main() -> None:
    records: list[Message] = []
    producer.init_transactions()
    # Whoever gets the partitions next reads these records again.
    consumer.subscribe([environ["ONECOPY_INPUT_TOPIC"]], on_revoke=lambda *_: records.clear())
    while True:
        while len(records) < MAX_RECORDS and (record := consumer.poll(0.05)) is not None:
            if record.error():
                raise KafkaException(record.error())
            records.append(record)
        try:
            if records:
                copy(records)
        except KafkaException as failure:
            if not failure.args[0].txn_requires_abort():
                raise
            retry(lambda: producer.abort_transaction(CALL_TIMEOUT))
            rewind(records)
        records.clear()


if __name__ == "__main__":
    main()
