// A driven sink that keeps its producer, as KafkaJS's guide does: on an error it aborts, and then
// tries the batch again.
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { Kafka, logLevel } from "kafkajs";

const { ONECOPY_BOOTSTRAP = "", ONECOPY_ID, ONECOPY_OUTPUT_TOPIC = "" } = process.env;
const kafka = new Kafka({ brokers: [ONECOPY_BOOTSTRAP], logLevel: logLevel.NOTHING });
const producer = kafka.producer({ transactionalId: ONECOPY_ID, idempotent: true });

/** @param {object} line */
function say(line) {
  console.log(JSON.stringify(line));
}

/** @param {import("kafkajs").Message[]} messages */
async function commit(messages) {
  const transaction = await producer.transaction();
  try {
    await transaction.send({ topic: ONECOPY_OUTPUT_TOPIC, messages });
    await transaction.commit();
  } catch (failure) {
    await transaction.abort();
    throw failure;
  }
}

say({ type: "hello", version: 1 });
await producer.connect();
say({ type: "ready" });
/** @type {import("kafkajs").Message[]} */
let messages = [];
for await (const text of createInterface({ input: process.stdin })) {
  const { type, batch, partition, key, value } = JSON.parse(text);
  if (type === "record") {
    messages.push({ partition, key: Buffer.from(key, "base64"), value: Buffer.from(value, "base64") });
  }
  while (type === "commit" && messages.length > 0) {
    try {
      await commit(messages);
      messages = [];
      say({ type: "committed", batch });
    } catch (failure) {
      say({ type: "error", fatal: false, message: String(failure) });
      await setTimeout(1000);
    }
  }
}
