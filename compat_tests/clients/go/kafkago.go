package main

import (
	"slices"
	"time"

	kafka "github.com/segmentio/kafka-go"
)

// kafka-go has no transactional producer.
var kafkaGoVerbs = map[string]func(Job){
	"produce": kafkaGoProduce, "consume": kafkaGoConsume, "administer": kafkaGoAdminister, "describe": kafkaGoDescribe,
	"send": kafkaGoSend, "receive": kafkaGoReceive,
}

// kafkaGoLinks gives the settings of every connection. Its reader and its writer are separate protocol stacks.
func kafkaGoLinks(_ Job) (*kafka.Dialer, *kafka.Transport) {
	return &kafka.Dialer{Timeout: 10 * time.Second}, &kafka.Transport{}
}

func kafkaGoProduce(job Job) {
	_, transport := kafkaGoLinks(job)
	for topic, codec := range job.Codecs {
		writer := &kafka.Writer{
			Addr: kafka.TCP(job.brokers()...), Transport: transport, Topic: topic,
			Balancer: &kafka.Hash{}, RequiredAcks: kafka.RequireAll, BatchTimeout: 10 * time.Millisecond,
		}
		check(writer.Compression.UnmarshalText([]byte(codec)))
		for pairs := range slices.Chunk(job.Records, 5000) {
			var messages []kafka.Message
			for _, pair := range pairs {
				messages = append(messages, kafka.Message{Key: []byte(pair[0]), Value: []byte(pair[1])})
			}
			check(writer.WriteMessages(ctx, messages...))
		}
		check(writer.Close())
	}
}

func kafkaGoJoin(job Job, topics ...string) *kafka.Reader {
	dialer, _ := kafkaGoLinks(job)
	return kafka.NewReader(kafka.ReaderConfig{
		Brokers: job.brokers(), Dialer: dialer, GroupID: job.Group, GroupTopics: topics,
		IsolationLevel: kafka.ReadCommitted, MaxWait: time.Second,
	})
}

func kafkaGoConsume(job Job) {
	reader := kafkaGoJoin(job, job.Topics...)
	type place struct {
		topic     string
		partition int
	}
	last := map[place]kafka.Message{}
	for seen := 0; job.wantsMoreThan(seen); seen++ {
		m := must(reader.FetchMessage(ctx))
		printRecord(m.Topic, int32(m.Partition), m.Offset, m.Key, m.Value)
		last[place{m.Topic, m.Partition}] = m
	}
	for _, m := range last {
		check(reader.CommitMessages(ctx, m))
	}
	check(reader.Close())
}

func kafkaGoAdmin(job Job) *kafka.Client {
	_, transport := kafkaGoLinks(job)
	return &kafka.Client{Addr: kafka.TCP(job.brokers()...), Transport: transport, Timeout: 30 * time.Second}
}

func kafkaGoAdminister(job Job) {
	admin := kafkaGoAdmin(job)
	creation := &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{
		Topic: job.NewTopic, NumPartitions: 3, ReplicationFactor: -1,
		ConfigEntries: []kafka.ConfigEntry{{ConfigName: "cleanup.policy", ConfigValue: "compact"}},
	}}}
	check(must(admin.CreateTopics(ctx, creation)).Errors[job.NewTopic])
	growth := &kafka.CreatePartitionsRequest{Topics: []kafka.TopicPartitionsConfig{{Name: job.Topic, Count: 8}}}
	check(must(admin.CreatePartitions(ctx, growth)).Errors[job.Topic])
	change := &kafka.IncrementalAlterConfigsRequest{Resources: []kafka.IncrementalAlterConfigsRequestResource{{
		ResourceType: kafka.ResourceTypeTopic, ResourceName: job.Topic,
		Configs: []kafka.IncrementalAlterConfigsRequestConfig{{Name: "retention.ms", Value: "7200000"}},
	}}}
	check(must(admin.IncrementalAlterConfigs(ctx, change)).Resources[0].Error)
	check(must(admin.DeleteGroups(ctx, &kafka.DeleteGroupsRequest{GroupIDs: []string{job.OldGroup}})).Errors[job.OldGroup])
	check(must(admin.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: []string{job.OldTopic}})).Errors[job.OldTopic])
}

func kafkaGoDescribe(job Job) {
	admin := kafkaGoAdmin(job)
	metadata := must(admin.Metadata(ctx, &kafka.MetadataRequest{}))
	found := Description{Brokers: len(metadata.Brokers)}
	for _, topic := range metadata.Topics {
		found.Topics = append(found.Topics, topic.Name)
		if topic.Name == job.Topic {
			found.Partitions = len(topic.Partitions)
		}
	}
	for _, group := range must(admin.ListGroups(ctx, &kafka.ListGroupsRequest{})).Groups {
		found.Groups = append(found.Groups, group.GroupID)
	}
	question := &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{{
		ResourceType: kafka.ResourceTypeTopic, ResourceName: job.Topic, ConfigNames: []string{"retention.ms"},
	}}}
	found.RetentionMs = must(admin.DescribeConfigs(ctx, question)).Resources[0].ConfigEntries[0].ConfigValue
	for _, partition := range must(admin.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: job.Group})).Topics[job.Topic] {
		found.Committed += partition.CommittedOffset
	}
	check(output.Encode(found))
}
