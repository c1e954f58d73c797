// Pipeline copies one topic to another, exactly once. A fatal error ends the process.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	// The same after a restart: the new process fences the old one and takes its place in the group.
	member := os.Getenv("ONECOPY_ID") + "-" + os.Getenv("ONECOPY_INSTANCE")
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(os.Getenv("ONECOPY_BOOTSTRAP")),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelInfo, nil)),

		kgo.DefaultProduceTopic(os.Getenv("ONECOPY_OUTPUT_TOPIC")),
		kgo.TransactionalID(member),
		kgo.TransactionTimeout(millis("ONECOPY_TRANSACTION_TIMEOUT_MS")),
		kgo.RecordDeliveryTimeout(millis("ONECOPY_DELIVERY_TIMEOUT_MS")),

		kgo.ConsumeTopics(os.Getenv("ONECOPY_INPUT_TOPIC")),
		kgo.ConsumerGroup(os.Getenv("ONECOPY_ID")),
		kgo.InstanceID(member),
		kgo.SessionTimeout(6*time.Second),
		kgo.HeartbeatInterval(500*time.Millisecond),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	// Fence now: offsets that the last process left pending would hold up the first fetch.
	if _, _, err := session.Client().ProducerID(ctx); err != nil {
		log.Fatal(err)
	}
	for {
		if err := copyOnce(ctx, session); err != nil {
			log.Fatal(err)
		}
	}
}

// copyOnce copies the records of one poll in one transaction.
func copyOnce(ctx context.Context, session *kgo.GroupTransactSession) error {
	fetches := session.PollFetches(ctx)
	fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
	if fetches.Empty() {
		return nil
	}
	if err := session.Begin(); err != nil {
		return err
	}
	var copies []*kgo.Record
	for record := range fetches.RecordsAll() {
		copies = append(copies, &kgo.Record{Key: record.Key, Value: record.Value, Headers: record.Headers})
	}
	written := session.ProduceSync(ctx, copies...).FirstErr() == nil
	// End commits the offsets too. If it aborts, as it does after a rebalance, it rewinds.
	_, err := session.End(ctx, kgo.TransactionEndTry(written))
	return err
}

func millis(variable string) time.Duration {
	duration, err := time.ParseDuration(os.Getenv(variable) + "ms")
	if err != nil {
		log.Fatalf("%s: %v", variable, err)
	}
	return duration
}
