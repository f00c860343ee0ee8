package main

import (
	"context"
	"errors"
	"log"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func franzWork(job Job) {
	var hasFailed atomic.Bool
	noteFailure := func(_ *kgo.Client, results kgo.ShareAckResults) {
		for _, result := range results {
			if result.Err != nil {
				hasFailed.Store(true)
			}
		}
	}
	client := must(kgo.NewClient(franzOptions(job,
		kgo.ShareGroup(job.Group), kgo.ConsumeTopics(job.Topic), kgo.ShareAckCallback(noteFailure))...))
	for since, began := nowMs(), nowMs(); ; since, began = began, nowMs() {
		polling, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		fetches := client.PollFetches(polling)
		cancel()
		fetches.EachError(func(_ string, _ int32, err error) {
			if !errors.Is(err, context.DeadlineExceeded) {
				log.Print(err)
			}
		})
		records := fetches.Records()
		if len(records) == 0 {
			continue
		}
		var got [][3]int64
		for _, r := range records {
			got = append(got, [3]int64{r.Offset, int64(r.DeliveryCount()), int64(verdict(r))})
		}
		check(output.Encode(map[string]any{"since": since, "got": got}))
		time.Sleep(time.Duration(job.PauseMs) * time.Millisecond)
		hasFailed.Store(false)
		for _, r := range records {
			r.Ack(verdict(r))
		}
		if client.FlushAcks(ctx) == nil && !hasFailed.Load() {
			check(output.Encode(map[string]any{"confirmed": nowMs()}))
		}
	}
}

func verdict(r *kgo.Record) kgo.AckStatus {
	switch order := string(r.Key); {
	case order == "reject":
		return kgo.AckReject
	case order == "release", order == "release-once" && r.DeliveryCount() == 1:
		return kgo.AckRelease
	}
	return kgo.AckAccept
}

func nowMs() int64 { return time.Now().UnixMilli() }
