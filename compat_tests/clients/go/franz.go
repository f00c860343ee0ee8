package main

import (
	"bytes"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var franzVerbs = map[string]func(Job){
	"produce": franzProduce, "consume": franzConsume, "transform": franzTransform,
	"administer": franzAdminister, "describe": franzDescribe, "work": franzWork,
	"send": franzSend, "receive": franzReceive,
}

var franzCodecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// franzOptions gives the settings of every connection, then these.
func franzOptions(job Job, own ...kgo.Opt) []kgo.Opt {
	logger := kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)
	return append([]kgo.Opt{kgo.SeedBrokers(job.brokers()...), kgo.WithLogger(logger)}, own...)
}

func franzMember(job Job, topics ...string) []kgo.Opt {
	options := franzOptions(job,
		kgo.ConsumerGroup(job.Group), kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if job.ConsumerConfig["group.protocol"] == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	if id, isSet := job.ConsumerConfig["client.id"].(string); isSet {
		options = append(options, kgo.ClientID(id))
	}
	if ms, isSet := job.ConsumerConfig["session.timeout.ms"].(float64); isSet {
		timeout := time.Duration(ms) * time.Millisecond
		options = append(options, kgo.SessionTimeout(timeout), kgo.HeartbeatInterval(timeout/10))
	}
	return options
}

func franzProduce(job Job) {
	for topic, codec := range job.Codecs {
		client := must(kgo.NewClient(franzOptions(job, kgo.ProducerBatchCompression(franzCodecs[codec]))...))
		for _, pair := range job.Records {
			record := &kgo.Record{Topic: topic, Key: []byte(pair[0]), Value: []byte(pair[1])}
			client.Produce(ctx, record, func(_ *kgo.Record, err error) { check(err) })
		}
		check(client.Flush(ctx))
		client.Close()
	}
}

func franzConsume(job Job) {
	client := must(kgo.NewClient(franzMember(job, job.Topics...)...))
	defer client.Close()
	for seen := 0; job.wantsMoreThan(seen); {
		fetches := client.PollFetches(ctx)
		check(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { printRecord(r.Topic, r.Partition, r.Offset, r.Key, r.Value) })
		seen += fetches.NumRecords()
	}
	check(client.CommitUncommittedOffsets(ctx))
}

func franzTransform(job Job) {
	options := append(franzMember(job, job.Source), kgo.TransactionalID(job.TransactionalID))
	session := must(kgo.NewGroupTransactSession(options...))
	// After an abort the session goes back to the committed offsets by itself.
	for nth := 1; ; nth++ {
		fetches := session.PollRecords(ctx, 500)
		check(fetches.Err())
		check(session.Begin())
		var results []*kgo.Record
		fetches.EachRecord(func(r *kgo.Record) {
			results = append(results, &kgo.Record{Topic: job.Sink, Key: r.Key, Value: bytes.ToUpper(r.Value)})
		})
		check(session.ProduceSync(ctx, results...).FirstErr())
		must(session.End(ctx, kgo.TransactionEndTry(commits(nth))))
	}
}

func franzAdminister(job Job) {
	admin := must(kadm.NewOptClient(franzOptions(job)...))
	must(admin.CreateTopic(ctx, 3, -1, map[string]*string{"cleanup.policy": new("compact")}, job.NewTopic))
	check(must(admin.UpdatePartitions(ctx, 8, job.Topic)).Error())
	change := []kadm.AlterConfig{{Op: kadm.SetConfig, Name: "retention.ms", Value: new("7200000")}}
	check(must(admin.AlterTopicConfigs(ctx, change, job.Topic))[0].Err)
	must(admin.DeleteGroup(ctx, job.OldGroup))
	must(admin.DeleteTopic(ctx, job.OldTopic))
}

func franzDescribe(job Job) {
	admin := must(kadm.NewOptClient(franzOptions(job)...))
	metadata := must(admin.Metadata(ctx))
	found := Description{
		Brokers:    len(metadata.Brokers),
		Topics:     metadata.Topics.Names(),
		Groups:     must(admin.ListGroups(ctx)).Groups(),
		Partitions: len(metadata.Topics[job.Topic].Partitions),
	}
	for _, entry := range must(admin.DescribeTopicConfigs(ctx, job.Topic))[0].Configs {
		if entry.Key == "retention.ms" {
			found.RetentionMs = entry.MaybeValue()
		}
	}
	must(admin.FetchOffsets(ctx, job.Group)).Each(func(offset kadm.OffsetResponse) { found.Committed += offset.At })
	check(output.Encode(found))
}
