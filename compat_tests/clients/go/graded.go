package main

// The verbs send and receive, which `odradek grade` runs.

import (
	"log"
	"sync"
	"time"

	"github.com/IBM/sarama"
	kafka "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Outgoing is a record to send.
type Outgoing struct {
	Partition int32
	Value     string
}

// outcomes prints how each record ended, and knows how many are still open.
type outcomes struct {
	open sync.WaitGroup
	turn sync.Mutex
}

func (o *outcomes) report(value []byte, offset int64, err error) {
	o.turn.Lock()
	defer o.turn.Unlock()
	if err != nil {
		check(output.Encode(map[string]any{"value": string(value), "error": err.Error()}))
	} else {
		check(output.Encode(map[string]any{"value": string(value), "offset": offset}))
	}
	o.open.Done()
}

func (o *outcomes) sendRounds(job Job, send func(Outgoing)) {
	for _, round := range job.Rounds {
		for _, record := range round {
			o.open.Add(1)
			send(record)
			time.Sleep(time.Duration(job.PauseMs) * time.Millisecond)
		}
		o.open.Wait()
	}
}

func logIfFailed(err error) {
	if err != nil {
		log.Print(err)
	}
}

func franzSend(job Job) {
	options := franzOptions(job, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if !job.Idempotent {
		options = append(options, kgo.DisableIdempotentWrite())
	}
	client := must(kgo.NewClient(options...))
	defer client.Close()
	var results outcomes
	results.sendRounds(job, func(each Outgoing) {
		record := &kgo.Record{Topic: job.Topic, Partition: each.Partition, Value: []byte(each.Value)}
		client.Produce(ctx, record, func(r *kgo.Record, err error) { results.report(r.Value, r.Offset, err) })
	})
}

func franzReceive(job Job) {
	client := must(kgo.NewClient(append(franzMember(job, job.Topic), kgo.DisableAutoCommit())...))
	for {
		fetches := client.PollFetches(ctx)
		logIfFailed(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { printRecord(r.Topic, r.Partition, r.Offset, r.Key, r.Value) })
		logIfFailed(client.CommitUncommittedOffsets(ctx))
	}
}

func saramaSend(job Job) {
	config := saramaConfig(job)
	config.Producer.Partitioner, config.Producer.RequiredAcks = sarama.NewManualPartitioner, sarama.WaitForAll
	if job.Idempotent {
		config.Producer.Idempotent, config.Net.MaxOpenRequests = true, 1
	}
	producer := must(sarama.NewAsyncProducer(job.brokers(), config))
	var results outcomes
	var readers sync.WaitGroup
	readers.Go(func() {
		for m := range producer.Successes() {
			results.report(must(m.Value.Encode()), m.Offset, nil)
		}
	})
	readers.Go(func() {
		for failure := range producer.Errors() {
			results.report(must(failure.Msg.Value.Encode()), -1, failure.Err)
		}
	})
	results.sendRounds(job, func(each Outgoing) {
		value := sarama.StringEncoder(each.Value)
		producer.Input() <- &sarama.ProducerMessage{Topic: job.Topic, Partition: each.Partition, Value: value}
	})
	producer.AsyncClose()
	readers.Wait()
}

func saramaReceive(job Job) {
	var turn sync.Mutex
	saramaJoin(ctx, job, []string{job.Topic}, func(session sarama.ConsumerGroupSession, messages <-chan *sarama.ConsumerMessage) {
		for m := range messages {
			turn.Lock()
			printRecord(m.Topic, m.Partition, m.Offset, m.Key, m.Value)
			turn.Unlock()
			session.MarkMessage(m, "")
			session.Commit()
		}
	})
}

// kafkaGoSend promises at least once: kafka-go has no idempotent producer.
func kafkaGoSend(job Job) {
	_, transport := kafkaGoLinks(job)
	var results outcomes
	writer := &kafka.Writer{
		Addr: kafka.TCP(job.brokers()...), Transport: transport, Topic: job.Topic,
		RequiredAcks: kafka.RequireAll, BatchTimeout: 10 * time.Millisecond, Async: true,
		Balancer: kafka.BalancerFunc(func(m kafka.Message, _ ...int) int { return m.WriterData.(int) }),
		Completion: func(messages []kafka.Message, err error) {
			for _, m := range messages {
				results.report(m.Value, m.Offset, err)
			}
		},
	}
	results.sendRounds(job, func(each Outgoing) {
		message := kafka.Message{Value: []byte(each.Value), WriterData: int(each.Partition)}
		if err := writer.WriteMessages(ctx, message); err != nil {
			results.report(message.Value, -1, err)
		}
	})
	check(writer.Close())
}

func kafkaGoReceive(job Job) {
	reader := kafkaGoJoin(job, job.Topic)
	for {
		m, err := reader.FetchMessage(ctx)
		if err == nil {
			printRecord(m.Topic, int32(m.Partition), m.Offset, m.Key, m.Value)
			err = reader.CommitMessages(ctx, m)
		}
		logIfFailed(err)
	}
}
