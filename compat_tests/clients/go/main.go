// Three Go clients in one program, run as `client LIBRARY VERB JOB`.
// The package's __init__.py says what each verb does.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"strings"
)

// Job is the orders that a test gives. A field that is not declared here is an error, never ignored.
type Job struct {
	Bootstrap       string
	Codecs          map[string]string
	Records         [][2]string
	Rounds          [][]Outgoing
	Idempotent      bool
	Topics          []string
	Count           int
	PauseMs         int `json:"pause_ms"`
	Topic, Group    string
	Source, Sink    string
	TransactionalID string `json:"transactional_id"`
	NewTopic        string `json:"new_topic"`
	OldTopic        string `json:"old_topic"`
	OldGroup        string `json:"old_group"`

	ConsumerConfig map[string]any `json:"consumer_config"`
}

// Description is the result of the verb describe.
type Description struct {
	Brokers     int      `json:"brokers"`
	Topics      []string `json:"topics"`
	Groups      []string `json:"groups"`
	Partitions  int      `json:"partitions"`
	RetentionMs string   `json:"retention_ms"`
	Committed   int64    `json:"committed"`
}

var (
	ctx       = context.Background()
	output    = json.NewEncoder(os.Stdout)
	libraries = map[string]map[string]func(Job){"franz-go": franzVerbs, "sarama": saramaVerbs, "kafka-go": kafkaGoVerbs}
)

func main() {
	log.SetFlags(log.Ltime | log.Lshortfile)
	job := Job{Bootstrap: os.Getenv("KAFKA_BOOTSTRAP_SERVERS")}
	decoder := json.NewDecoder(must(os.Open(os.Args[3])))
	decoder.DisallowUnknownFields()
	check(decoder.Decode(&job))
	libraries[os.Args[1]][os.Args[2]](job)
}

func (job Job) brokers() []string { return strings.Split(job.Bootstrap, ",") }

func (job Job) wantsMoreThan(seen int) bool { return job.Count == 0 || seen < job.Count }

// commits says whether a transform's nth transaction, counted from 1, is committed or aborted.
func commits(nth int) bool { return nth%3 != 2 }

func printRecord(topic string, partition int32, offset int64, key, value []byte) {
	check(output.Encode(map[string]any{
		"topic": topic, "partition": partition, "offset": offset, "key": string(key), "value": string(value),
	}))
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
