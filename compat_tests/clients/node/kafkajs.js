// KafkaJS. The package's __init__.py says what each verb does.
const { readFileSync } = require("node:fs");
const { CompressionTypes, ConfigResourceTypes, Kafka, logLevel, Partitioners } = require("kafkajs");

const [verb, jobFile] = process.argv.slice(2);
const job = { bootstrap: process.env.KAFKA_BOOTSTRAP_SERVERS, ...JSON.parse(readFileSync(jobFile, "utf8")) };
const print = (result) => process.stdout.write(`${JSON.stringify(result)}\n`);

/** The settings of every connection. */
function connect() {
  // Its own logger writes to standard output, which is for results.
  const logCreator = () => (entry) => console.error(entry.log);
  return new Kafka({ brokers: job.bootstrap.split(","), logLevel: logLevel.WARN, logCreator });
}

async function connected(part) {
  await part.connect();
  return part;
}

const producerWith = (settings) =>
  connected(connect().producer({ createPartitioner: Partitioners.DefaultPartitioner, ...settings }));

async function join(topics) {
  // Leaving waits for the fetch in flight, which by default is held for 5 s.
  const consumer = await connected(connect().consumer({ groupId: job.group, maxWaitTimeInMs: 200 }));
  consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || fail(payload.error));
  await consumer.subscribe({ topics, fromBeginning: true });
  return consumer;
}

async function produce() {
  const producer = await producerWith({});
  for (const [topic, codec] of Object.entries(job.codecs)) {
    const compression = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[codec];
    for (let first = 0; first < job.records.length; first += 1000) {
      const messages = job.records.slice(first, first + 1000).map(([key, value]) => ({ key, value }));
      await producer.send({ topic, compression, messages });
    }
  }
  await producer.disconnect();
}

async function consume() {
  const consumer = await join(job.topics);
  let seen = 0;
  await new Promise((finished) =>
    consumer.run({
      async eachMessage({ topic, partition, message }) {
        print({ topic, partition, offset: Number(message.offset), key: `${message.key}`, value: `${message.value}` });
        if (++seen === job.count) finished();
      },
    }),
  );
  await consumer.disconnect();
}

/** Each record waits for the one before it, since KafkaJS promises no order among calls that overlap. */
async function send() {
  const producer = await producerWith(job.idempotent ? { idempotent: true, maxInFlightRequests: 1 } : {});
  for (const { partition, value } of job.rounds.flat()) {
    await producer.send({ topic: job.topic, messages: [{ partition, value }] }).then(
      ([place]) => print({ value, offset: Number(place?.baseOffset ?? -1) }),
      (error) => print({ value, error: `${error}` }),
    );
  }
  await producer.disconnect();
}

async function receive() {
  const consumer = await join([job.topic]);
  await consumer.run({
    async eachMessage({ partition, message }) {
      print({ partition, offset: Number(message.offset), value: `${message.value}` });
    },
  });
}

async function transform() {
  const settings = { transactionalId: job.transactional_id, idempotent: true, maxInFlightRequests: 1 };
  const producer = await producerWith(settings);
  const consumer = await join([job.source]);
  let transactions = 0;
  await consumer.run({
    autoCommit: false,
    async eachBatch({ batch }) {
      const messages = batch.messages.map(({ key, value }) => ({ key, value: `${value}`.toUpperCase() }));
      const position = { partition: batch.partition, offset: `${Number(batch.lastOffset()) + 1}` };
      const offsets = { consumerGroupId: job.group, topics: [{ topic: job.source, partitions: [position] }] };
      for (let done = false; !done; ) {
        const transaction = await producer.transaction();
        await transaction.send({ topic: job.sink, messages });
        await transaction.sendOffsets(offsets);
        done = ++transactions % 3 !== 2;
        await (done ? transaction.commit() : transaction.abort());
      }
    },
  });
}

async function administer() {
  const admin = await connected(connect().admin());
  const compacted = [{ name: "cleanup.policy", value: "compact" }];
  const topics = [{ topic: job.new_topic, numPartitions: 3, configEntries: compacted }];
  // Its wait for leaders gives up on the "unknown topic" that Kafka answers until the creation has spread.
  await admin.createTopics({ topics, waitForLeaders: false });
  await admin.createPartitions({ topicPartitions: [{ topic: job.topic, count: 8 }] });
  const configEntries = [{ name: "retention.ms", value: "7200000" }];
  await admin.alterConfigs({ resources: [{ type: ConfigResourceTypes.TOPIC, name: job.topic, configEntries }] });
  await admin.deleteGroups([job.old_group]);
  await admin.deleteTopics({ topics: [job.old_topic] });
  await admin.disconnect();
}

async function describe() {
  const admin = await connected(connect().admin());
  const resource = { type: ConfigResourceTypes.TOPIC, name: job.topic, configNames: ["retention.ms"] };
  const [offsets] = await admin.fetchOffsets({ groupId: job.group, topics: [job.topic] });
  print({
    brokers: (await admin.describeCluster()).brokers.length,
    topics: await admin.listTopics(),
    groups: (await admin.listGroups()).groups.map((group) => group.groupId),
    partitions: (await admin.fetchTopicMetadata({ topics: [job.topic] })).topics[0].partitions.length,
    retention_ms: (await admin.describeConfigs({ resources: [resource] })).resources[0].configEntries[0].configValue,
    committed: offsets.partitions.reduce((sum, { offset }) => sum + Math.max(0, Number(offset)), 0),
  });
  await admin.disconnect();
}

function fail(error) {
  console.error(error);
  process.exit(1);
}

({ produce, consume, send, receive, transform, administer, describe })[verb]().catch(fail);
