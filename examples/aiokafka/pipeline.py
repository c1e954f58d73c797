"""Copies one topic to another, exactly once. A fatal error ends the process.

aiokafka cannot give the broker a group's generation with the offsets, so the group fences nobody.
All instances share one transactional id instead, and the newest reads every partition.
"""

import asyncio
import logging
from os import environ

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError, OutOfOrderSequenceNumber

ID, INPUT = environ["ONECOPY_ID"], environ["ONECOPY_INPUT_TOPIC"]
Polled = dict[TopicPartition, list[ConsumerRecord[bytes, bytes]]]


async def copy(producer: AIOKafkaProducer, polled: Polled) -> None:
    await producer.begin_transaction()
    deliveries = [
        await producer.send(environ["ONECOPY_OUTPUT_TOPIC"], record.value, record.key)
        for records in polled.values()
        for record in records
    ]
    await asyncio.gather(*deliveries)
    offsets = {source: records[-1].offset + 1 for source, records in polled.items()}
    await producer.send_offsets_to_transaction(offsets, ID)
    await producer.commit_transaction()


async def main() -> None:
    producer = AIOKafkaProducer(
        bootstrap_servers=environ["ONECOPY_BOOTSTRAP"],
        transactional_id=ID,
        transaction_timeout_ms=int(environ["ONECOPY_TRANSACTION_TIMEOUT_MS"]),
        request_timeout_ms=int(environ["ONECOPY_CALL_TIMEOUT_MS"]),
    )
    consumer = AIOKafkaConsumer(
        bootstrap_servers=environ["ONECOPY_BOOTSTRAP"],
        group_id=ID,
        isolation_level="read_committed",
        enable_auto_commit=False,
        auto_offset_reset="earliest",
    )
    await producer.start()  # Fence first, or an old instance could commit after offsets are read.
    await consumer.start()
    consumer.assign([TopicPartition(INPUT, each) for each in await producer.partitions_for(INPUT)])
    while True:
        if polled := await consumer.getmany(timeout_ms=1000):
            try:
                await copy(producer, polled)
            except OutOfOrderSequenceNumber:
                raise  # It follows any refused write, and no abort mends it.
            except KafkaError:
                logging.getLogger(__name__).exception("aborting")
                await producer.abort_transaction()  # After a fatal error, this raises too.
                for source, records in polled.items():
                    consumer.seek(source, records[0].offset)


logging.basicConfig(level=logging.WARNING)
asyncio.run(main())
