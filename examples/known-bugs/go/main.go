// A driven sink on franz-go's idempotent producer, which gives a record up after one retry.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

type line struct {
	Type       string
	Batch, ID  int
	Partition  int32
	Key, Value []byte
}

func say(fields map[string]any) {
	if err := json.NewEncoder(os.Stdout).Encode(fields); err != nil {
		log.Fatal(err)
	}
}

func main() {
	say(map[string]any{"type": "hello", "version": 1})
	client, err := kgo.NewClient(
		kgo.SeedBrokers(os.Getenv("ONECOPY_BOOTSTRAP")),
		kgo.DefaultProduceTopic(os.Getenv("ONECOPY_OUTPUT_TOPIC")),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RecordRetries(1),
	)
	if err != nil {
		log.Fatal(err)
	}
	say(map[string]any{"type": "ready"})
	input := json.NewDecoder(os.Stdin)
	for input.More() {
		var next line
		if err := input.Decode(&next); err != nil {
			log.Fatal(err)
		}
		switch next.Type {
		case "record":
			record := &kgo.Record{Key: next.Key, Value: next.Value, Partition: next.Partition}
			if err := client.ProduceSync(context.Background(), record).FirstErr(); err != nil {
				say(map[string]any{"type": "failed", "id": next.ID, "reason": err.Error()})
			}
		case "commit":
			say(map[string]any{"type": "committed", "batch": next.Batch})
		}
	}
}
