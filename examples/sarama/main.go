// Pipeline copies one topic to another, exactly once. A fatal error ends the process.
package main

import (
	"context"
	"log"
	"os"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

var (
	brokers = []string{os.Getenv("ONECOPY_BOOTSTRAP")}
	group   = os.Getenv("ONECOPY_ID")
	// The same after a restart: the new process fences the old one and takes its place in the group.
	member = group + "-" + os.Getenv("ONECOPY_INSTANCE")
)

func main() {
	sarama.Logger = log.Default()
	producer, err := sarama.NewSyncProducer(brokers, settings())
	check(err)
	consumer, err := sarama.NewConsumerGroup(brokers, group, settings())
	check(err)
	input := []string{os.Getenv("ONECOPY_INPUT_TOPIC")}
	for {
		// Each session starts from the committed offsets, so a new one is the rewind.
		check(consumer.Consume(context.Background(), input, &copier{producer: producer}))
	}
}

type copier struct {
	producer sarama.SyncProducer
	// Each partition has a goroutine, and the producer has one transaction at a time.
	turn sync.Mutex
}

func (*copier) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*copier) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (c *copier) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for first := range claim.Messages() {
		records := []*sarama.ConsumerMessage{first}
		for len(claim.Messages()) > 0 {
			records = append(records, <-claim.Messages())
		}
		if err := c.copyOrAbort(session, records); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copyOrAbort(session sarama.ConsumerGroupSession, records []*sarama.ConsumerMessage) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	check(c.producer.BeginTxn())
	err := c.copy(session, records)
	if err != nil {
		if c.producer.TxnStatus()&sarama.ProducerTxnFlagAbortableError == 0 {
			log.Fatal(err)
		}
		check(c.producer.AbortTxn())
	}
	return err
}

func (c *copier) copy(session sarama.ConsumerGroupSession, records []*sarama.ConsumerMessage) error {
	var copies []*sarama.ProducerMessage
	for _, record := range records {
		copies = append(copies, &sarama.ProducerMessage{
			Topic: os.Getenv("ONECOPY_OUTPUT_TOPIC"),
			Key:   sarama.ByteEncoder(record.Key),
			Value: sarama.ByteEncoder(record.Value),
		})
	}
	if err := c.producer.SendMessages(copies); err != nil {
		return err
	}
	// Given the group's metadata, the broker refuses the offset once the partition has moved.
	metadata := sarama.NewConsumerGroupMetadataFromSession(session, group, &member)
	if err := c.producer.AddMessageToTxnWithGroupMetadata(records[len(records)-1], metadata, nil); err != nil {
		return err
	}
	return c.producer.CommitTxn()
}

func settings() *sarama.Config {
	timeout, err := time.ParseDuration(os.Getenv("ONECOPY_TRANSACTION_TIMEOUT_MS") + "ms")
	check(err)
	config := sarama.NewConfig()
	config.Version = sarama.MaxVersion

	config.Producer.Transaction.ID = member
	config.Producer.Transaction.Timeout = timeout
	// The client insists on these four.
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Net.MaxOpenRequests = 1

	config.Consumer.Group.InstanceId = member
	config.Consumer.Group.Session.Timeout = 6 * time.Second
	config.Consumer.Group.Heartbeat.Interval = 500 * time.Millisecond
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	config.Consumer.Offsets.AutoCommit.Enable = false
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	return config
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
