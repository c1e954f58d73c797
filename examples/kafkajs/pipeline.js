// Copies one topic to another, exactly once. Any error ends the process.
//
// KafkaJS cannot give the broker a group's generation with the offsets, so the group fences nobody.
// All instances share one transactional id instead, and only the newest can commit.
import { Kafka, Partitioners } from "kafkajs";

const id = variable("ID");
const kafka = new Kafka({ brokers: [variable("BOOTSTRAP")] });
const producer = kafka.producer({
  transactionalId: id,
  transactionTimeout: Number(variable("TRANSACTION_TIMEOUT_MS")),
  idempotent: true,
  maxInFlightRequests: 1,
  createPartitioner: Partitioners.DefaultPartitioner,
});
const consumer = kafka.consumer({
  groupId: id,
  sessionTimeout: 6000,
  heartbeatInterval: 500,
  maxWaitTimeInMs: 500,
  readUncommitted: false,
});

/** @param {string} name */
function variable(name) {
  return process.env[`ONECOPY_${name}`] ?? exit(`ONECOPY_${name} is not set`);
}

/**
 * @param {unknown} failure
 * @returns {never}
 */
function exit(failure) {
  console.error(failure);
  process.exit(1);
}

/** @param {import("kafkajs").Batch} batch */
async function copy({ topic, partition, messages }) {
  const last = messages.at(-1);
  if (!last) return;
  const transaction = await producer.transaction();
  await transaction.send({
    topic: variable("OUTPUT_TOPIC"),
    messages: messages.map(({ key, value }) => ({ key, value })),
  });
  const offset = String(BigInt(last.offset) + 1n);
  await transaction.sendOffsets({
    consumerGroupId: id,
    topics: [{ topic, partitions: [{ partition, offset }] }],
  });
  await transaction.commit();
}

await producer.connect();
// The first transaction fences. It must come before the offsets are read, so it is an empty one.
await (await producer.transaction()).abort();
consumer.on(consumer.events.CRASH, ({ payload }) => exit(payload.error));
await consumer.connect();
await consumer.subscribe({ topic: variable("INPUT_TOPIC"), fromBeginning: true });
await consumer.run({ autoCommit: false, eachBatch: ({ batch }) => copy(batch).catch(exit) });
