// Faults and time from Node, with nothing but fetch. `odradek run` sets both variables.

const assert = require("node:assert/strict");
const { beforeEach, test } = require("node:test");
const { Kafka, Partitioners, logLevel } = require("kafkajs");

const { KAFKA_BOOTSTRAP_SERVERS, ODRADEK_URL } = process.env;
assert.ok(ODRADEK_URL, "run this under `odradek run`, with Odradek's extra http installed");

async function odradek(command, fields = {}) {
  const response = await fetch(`${ODRADEK_URL}/v1/${command}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(fields),
  });
  const result = await response.json();
  if (!response.ok) throw new Error(`${command}: ${result.error}`);
  return result;
}

async function placeOrder(value) {
  const kafka = new Kafka({
    brokers: KAFKA_BOOTSTRAP_SERVERS.split(","),
    logLevel: logLevel.NOTHING,
    retry: { initialRetryTime: 10 },
  });
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  try {
    await producer.send({ topic: "orders", messages: [{ value }] });
  } finally {
    await producer.disconnect();
  }
}

async function orders() {
  return (await odradek("read-records", { topic: "orders" })).map((record) => record.value);
}

beforeEach(async () => {
  await odradek("reset");
  await odradek("create-topic", { name: "orders" });
});

// This one sets no fault. `npm run explore` finds one that breaks it: KafkaJS retries without idempotence.
test("an order is stored once", async () => {
  await placeOrder("one teapot");
  assert.deepEqual(await orders(), ["one teapot"]);
});

test("an error that passes is retried", async () => {
  const { id } = await odradek("add-fault", { api: "Produce", error: "NOT_ENOUGH_REPLICAS", times: 2 });
  await placeOrder("one teapot");
  assert.equal((await odradek("describe-fault", { id })).hits, 2);
  assert.deepEqual(await orders(), ["one teapot"]);
});

test("an error that stays reaches the caller", async () => {
  await odradek("add-fault", { api: "Produce", topic: "orders", error: "TOPIC_AUTHORIZATION_FAILED" });
  await assert.rejects(placeOrder("one teapot"), { type: "TOPIC_AUTHORIZATION_FAILED" });
  assert.deepEqual(await orders(), []);
});

test("an order is not stored while its request is held", async () => {
  const { id } = await odradek("add-fault", { api: "Produce", hold: true });
  const placed = placeOrder("one teapot");
  await odradek("wait-for-fault", { id });
  assert.deepEqual(await orders(), []);
  await odradek("remove-fault", { id });
  await placed;
  assert.deepEqual(await orders(), ["one teapot"]);
});

test("orders are gone after eight days", async () => {
  await placeOrder("one teapot");
  await odradek("advance-clock", { seconds: 8 * 24 * 60 * 60 });
  assert.deepEqual(await orders(), []);
});
