"""quirks.py NAME: a pipeline whose timing, or whose end, makes it easy to misjudge.

Each subclass of `Copier` is one. Its docstring says whether it is right or wrong.
"""

import os
import signal
import subprocess
import sys
import time
import uuid
from os import environ
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions, NewTopic

Settings = dict[str, str | int | bool]
Records = list[Message]

INPUT, OUTPUT = environ["ONECOPY_INPUT_TOPIC"], environ["ONECOPY_OUTPUT_TOPIC"]
MEMBER = f"{environ['ONECOPY_ID']}-{environ['ONECOPY_INSTANCE']}"
BROKER: Settings = {"bootstrap.servers": environ["ONECOPY_BOOTSTRAP"]}
TIMEOUTS: Settings = {
    "transaction.timeout.ms": environ["ONECOPY_TRANSACTION_TIMEOUT_MS"],
    "delivery.timeout.ms": environ["ONECOPY_DELIVERY_TIMEOUT_MS"],
}
NO_HANG: Settings = {"metadata.recovery.strategy": "none"}
NO_AUTO_COMMIT: Settings = {"enable.auto.commit": False}


def error_of(failure: KafkaException) -> KafkaError:
    error: KafkaError = failure.args[0]
    return error


class Copier:
    """Right. It exits on any error, and goes on from its committed offsets."""

    writing = TIMEOUTS | NO_HANG
    reading = NO_AUTO_COMMIT
    topics: tuple[str, ...] = (INPUT,)

    def __init__(self) -> None:
        self.producer = self.connect()
        group: Settings = {
            "group.id": environ["ONECOPY_ID"],
            "group.instance.id": MEMBER,
            "session.timeout.ms": 6000,
            "heartbeat.interval.ms": 500,
            "auto.offset.reset": "earliest",
        }
        self.consumer = Consumer(BROKER | group | self.reading)
        self.consumer.subscribe(list(self.topics))
        self.last: Records = []
        self.since = time.monotonic()

    def connect(self, name: str = MEMBER) -> Producer:
        producer = Producer(BROKER | self.writing | {"transactional.id": name})
        producer.init_transactions()
        return producer

    def send(self, record: Message) -> None:
        self.producer.produce(OUTPUT, record.value(), record.key(), record.partition() or 0)

    def write(self, records: Records) -> None:
        self.producer.begin_transaction()
        for record in records:
            self.send(record)

    def send_offsets(self, records: Records, timeout: float = -1) -> None:
        ends = {(it.topic() or "", it.partition() or 0): (it.offset() or 0) + 1 for it in records}
        offsets = [TopicPartition(*place, end) for place, end in ends.items()]
        group = self.consumer.consumer_group_metadata()
        self.producer.send_offsets_to_transaction(offsets, group, timeout)

    def copy(self, records: Records) -> None:
        self.write(records)
        self.send_offsets(records)
        self.producer.commit_transaction()

    def idle(self, seconds: float) -> None:
        """No record has come for this long."""

    def step(self) -> None:
        if records := self.consumer.consume(500, 0.3):
            self.copy(records)
            self.last, self.since = records, time.monotonic()
        else:
            self.idle(time.monotonic() - self.since)

    def run(self) -> None:
        while True:
            self.step()


class LateDuplicate(Copier):
    """Wrong: a timer repeats the last transaction."""

    def idle(self, seconds: float) -> None:
        if self.last and seconds > 12:
            self.copy(self.last)
            self.last = []


class OpenDuplicate(Copier):
    """Wrong: it writes the last records again at once, and commits them much later."""

    def idle(self, seconds: float) -> None:
        if self.last:
            self.write(self.last)
            self.producer.flush()
            time.sleep(5)
            self.producer.commit_transaction()
            self.last = []


class SkipsLastOffsets(Copier):
    """Wrong: a small transaction carries no offsets."""

    def send_offsets(self, records: Records, timeout: float = -1) -> None:
        if len(records) > 10:
            super().send_offsets(records)


class DefaultTimeouts(Copier):
    """Wrong: it aborts after a timeout, and does not rewind. It reads none of onecopy's timeouts."""

    writing = NO_HANG

    def copy(self, records: Records) -> None:
        # Offsets first, so that the call that meets the outage is always the commit.
        self.producer.begin_transaction()
        self.send_offsets(records)
        for record in records:
            self.send(record)
        try:
            self.producer.commit_transaction()
        except KafkaException as failure:
            if error_of(failure).code() not in (KafkaError._TIMED_OUT, KafkaError._MSG_TIMED_OUT):
                raise
            self.producer.abort_transaction()


class OwnCommitTimeout(Copier):
    """Wrong: it takes a commit that has not ended in 5 s for one that failed."""

    def copy(self, records: Records) -> None:
        self.write(records)
        self.send_offsets(records)
        try:
            self.producer.commit_transaction(5)
        except KafkaException:
            self.producer.commit_transaction()
            super().copy(records)


class Thrice(Copier):
    """Wrong: three copies of everything."""

    def write(self, records: Records) -> None:
        super().write(records * 3)


class Hangs(Copier):
    """Wrong: after a failed transaction it waits for ever, though new connections would work."""

    def copy(self, records: Records) -> None:
        try:
            super().copy(records)
        except KafkaException:
            signal.pause()


class Backwards(Copier):
    """It keeps no order."""

    def write(self, records: Records) -> None:
        super().write(records[::-1])


class RepeatsOne(Copier):
    """Wrong: record 250 is written twice."""

    def write(self, records: Records) -> None:
        super().write(records + [it for it in records if it.key() == b"id-250"])


class DropsOne(Copier):
    """Wrong: record 7 is never written."""

    def write(self, records: Records) -> None:
        super().write([it for it in records if it.key() != b"id-7"])


class OffsetsOutside(Copier):
    """Wrong: it commits its offsets after the transaction."""

    def copy(self, records: Records) -> None:
        self.write(records)
        self.producer.commit_transaction()
        self.consumer.commit(asynchronous=False)


class AutoCommits(Copier):
    """Wrong: it has no transactions, and its consumer commits every 5 s, as by default."""

    reading: Settings = {}  # noqa: RUF012

    def connect(self, name: str = MEMBER) -> Producer:
        return Producer(BROKER | NO_HANG)

    def copy(self, records: Records) -> None:
        for record in records:
            self.send(record)
        self.producer.flush()


class AddsPartition(Copier):
    """Wrong: it gives the output a fourth partition, and a second copy of each record there."""

    def run(self) -> None:
        admin = AdminClient(BROKER)
        admin.create_partitions([NewPartitions(OUTPUT, 4)])[OUTPUT].exception()
        while len(self.producer.list_topics(OUTPUT).topics[OUTPUT].partitions) < 4:
            pass
        super().run()

    def send(self, record: Message) -> None:
        super().send(record)
        self.producer.produce(OUTPUT, record.value(), record.key(), 3)


class CreatesOutput(Copier):
    """Right. It creates a missing output topic with one partition, as Quix Streams does."""

    def run(self) -> None:
        admin = AdminClient(BROKER)
        if OUTPUT not in admin.list_topics().topics:
            admin.create_topics([NewTopic(OUTPUT, 1)])[OUTPUT].result()
        super().run()


class SlowShutdown(Copier):
    """Wrong: it takes 20 s to stop, and then repeats its last transaction."""

    def run(self) -> None:
        signals: list[int] = []
        signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
        while not signals:
            self.step()
        time.sleep(20)
        self.copy(self.last)


class RetryTopic(Copier):
    """Right: record 250 waits in a retry topic for 10 s."""

    topics = (INPUT, environ["ONECOPY_PROGRESS_TOPIC"])
    parked: Message | None = None

    def send(self, record: Message) -> None:
        parks = record.key() == b"id-250" and record.topic() == INPUT
        self.producer.produce(self.topics[1] if parks else OUTPUT, record.value(), record.key())

    def copy(self, records: Records) -> None:
        self.parked = next((it for it in records if it.topic() != INPUT), self.parked)
        if fresh := [it for it in records if it.topic() == INPUT]:
            super().copy(fresh)

    def idle(self, seconds: float) -> None:
        if self.parked is not None and seconds > 10:
            super().copy([self.parked])
            self.parked = None


class ChecksLag(Copier):
    """Right: it keeps asking for its committed offsets."""

    def idle(self, seconds: float) -> None:
        if assigned := self.consumer.assignment():
            self.consumer.committed(assigned)


class Filters(Copier):
    """Right, as a job: only the first 80 records of each partition pass."""

    def write(self, records: Records) -> None:
        super().write([it for it in records if (it.offset() or 0) < 80])


class TwoOutputs(Copier):
    """Right: the records of partition 0 go to a second topic."""

    def send(self, record: Message) -> None:
        topic = OUTPUT if record.partition() else f"{environ['ONECOPY_ID']}-rest"
        self.producer.produce(topic, record.value(), record.key())


class Buffers(Copier):
    """Right: it writes every 30 s."""

    def step(self) -> None:
        records: Records = []
        due = time.monotonic() + 30
        while time.monotonic() < due:
            records += self.consumer.consume(500, 0.3)
        if records:
            self.copy(records)


class NewIds(Copier):
    """Right: after an error it drops its producer with no EndTxn, and goes on under a new id."""

    def connect(self, name: str = MEMBER) -> Producer:
        return super().connect(f"tx-{uuid.uuid4()}")

    def give_up(self) -> None:
        self.producer.purge()

    def copy(self, records: Records) -> None:
        try:
            super().copy(records)
        except KafkaException:
            self.give_up()
            self.producer = self.connect()
            self.copy(records)


class AbortsThenNewId(NewIds):
    """Right: it aborts first."""

    def give_up(self) -> None:
        self.producer.abort_transaction()


class FreezesBroker(Copier):
    """Right. In its second start it freezes onecopy's broker, until it is asked to stop."""

    def signal_broker(self, name: str) -> None:
        subprocess.run(["pkill", f"-{name}", "-P", str(os.getppid()), "java"], check=True)

    def thaw(self, *_: object) -> None:
        self.signal_broker("CONT")
        os._exit(0)

    def run(self) -> None:
        with Path("starts").open("a") as starts:
            starts.write("x")
        super().run()

    def copy(self, records: Records) -> None:
        # The closing batch is written to partition 2 last.
        is_all_fed = any((it.partition(), it.offset()) == (2, 100) for it in records)
        if is_all_fed and Path("starts").read_text() == "xx":
            signal.signal(signal.SIGTERM, self.thaw)
            self.signal_broker("STOP")
            signal.pause()
        super().copy(records)


QUIRKS = {it.__name__: it for it in [Copier, *Copier.__subclasses__(), AbortsThenNewId]}
QUIRKS[sys.argv[1]]().run()
