package main

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

var saramaVerbs = map[string]func(Job){
	"produce": saramaProduce, "consume": saramaConsume, "transform": saramaTransform,
	"administer": saramaAdminister, "describe": saramaDescribe, "send": saramaSend, "receive": saramaReceive,
}

// saramaConfig gives the settings of every connection.
func saramaConfig(_ Job) *sarama.Config {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	return config
}

// saramaHandler is called for each claimed partition, on a goroutine of its own.
type saramaHandler func(sarama.ConsumerGroupSession, <-chan *sarama.ConsumerMessage)

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }
func (handle saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	handle(session, claim.Messages())
	return nil
}

func saramaJoin(until context.Context, job Job, topics []string, handler saramaHandler) {
	group := must(sarama.NewConsumerGroup(job.brokers(), job.Group, saramaConfig(job)))
	for until.Err() == nil {
		check(group.Consume(until, topics, handler))
	}
	check(group.Close())
}

func saramaMessage(topic string, key, value []byte) *sarama.ProducerMessage {
	return &sarama.ProducerMessage{Topic: topic, Key: sarama.ByteEncoder(key), Value: sarama.ByteEncoder(value)}
}

func saramaProduce(job Job) {
	for topic, codec := range job.Codecs {
		config := saramaConfig(job)
		check(config.Producer.Compression.UnmarshalText([]byte(codec)))
		producer := must(sarama.NewSyncProducer(job.brokers(), config))
		for pairs := range slices.Chunk(job.Records, 1000) {
			var messages []*sarama.ProducerMessage
			for _, pair := range pairs {
				messages = append(messages, saramaMessage(topic, []byte(pair[0]), []byte(pair[1])))
			}
			check(producer.SendMessages(messages))
		}
		check(producer.Close())
	}
}

func saramaConsume(job Job) {
	until, finish := context.WithCancel(ctx)
	defer finish()
	var turn sync.Mutex
	seen := 0
	saramaJoin(until, job, job.Topics, func(session sarama.ConsumerGroupSession, messages <-chan *sarama.ConsumerMessage) {
		for m := range messages {
			turn.Lock()
			printRecord(m.Topic, m.Partition, m.Offset, m.Key, m.Value)
			session.MarkMessage(m, "")
			if seen++; !job.wantsMoreThan(seen) {
				finish()
			}
			turn.Unlock()
		}
	})
}

func saramaTransform(job Job) {
	config := saramaConfig(job)
	config.Producer.Transaction.ID = job.TransactionalID
	config.Producer.Idempotent, config.Producer.RequiredAcks, config.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
	config.Producer.Transaction.Retry.Backoff = 20 * time.Millisecond
	producer := must(sarama.NewSyncProducer(job.brokers(), config))
	var turn sync.Mutex
	nth := 0
	saramaJoin(ctx, job, []string{job.Source}, func(_ sarama.ConsumerGroupSession, messages <-chan *sarama.ConsumerMessage) {
		for first := range messages {
			turn.Lock()
			batch := []*sarama.ConsumerMessage{first}
			for len(messages) > 0 && len(batch) < 500 {
				batch = append(batch, <-messages)
			}
			for done := false; !done; {
				nth++
				done = commits(nth)
				saramaTransact(job, producer, batch, done)
			}
			turn.Unlock()
		}
	})
}

func saramaTransact(job Job, producer sarama.SyncProducer, batch []*sarama.ConsumerMessage, commit bool) {
	var results []*sarama.ProducerMessage
	for _, m := range batch {
		results = append(results, saramaMessage(job.Sink, m.Key, bytes.ToUpper(m.Value)))
	}
	check(producer.BeginTxn())
	check(producer.SendMessages(results))
	check(producer.AddMessageToTxn(batch[len(batch)-1], job.Group, nil))
	if commit {
		check(producer.CommitTxn())
	} else {
		check(producer.AbortTxn())
	}
}

func saramaAdminister(job Job) {
	admin := must(sarama.NewClusterAdmin(job.brokers(), saramaConfig(job)))
	compacted := map[string]*string{"cleanup.policy": new("compact")}
	detail := &sarama.TopicDetail{NumPartitions: 3, ReplicationFactor: -1, ConfigEntries: compacted}
	check(admin.CreateTopic(job.NewTopic, detail, false))
	check(admin.CreatePartitions(job.Topic, 8, nil, false))
	change := map[string]sarama.IncrementalAlterConfigsEntry{
		"retention.ms": {Operation: sarama.IncrementalAlterConfigsOperationSet, Value: new("7200000")},
	}
	check(admin.IncrementalAlterConfig(sarama.TopicResource, job.Topic, change, false))
	check(admin.DeleteConsumerGroup(job.OldGroup))
	check(admin.DeleteTopic(job.OldTopic))
}

func saramaDescribe(job Job) {
	admin := must(sarama.NewClusterAdmin(job.brokers(), saramaConfig(job)))
	brokers, _, err := admin.DescribeCluster()
	check(err)
	topics := must(admin.ListTopics())
	found := Description{
		Brokers:     len(brokers),
		Topics:      slices.Collect(maps.Keys(topics)),
		Groups:      slices.Collect(maps.Keys(must(admin.ListConsumerGroups()))),
		Partitions:  int(topics[job.Topic].NumPartitions),
		RetentionMs: *topics[job.Topic].ConfigEntries["retention.ms"],
	}
	for _, block := range must(admin.ListConsumerGroupOffsets(job.Group, nil)).Blocks[job.Topic] {
		found.Committed += block.Offset
	}
	check(output.Encode(found))
}
