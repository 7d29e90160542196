// A client and a worker with a codec. test/ecosystem/sdks.test.ts checks what it prints, and what Kafka gets.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"duewheel"
)

type sealing struct{}

type envelope struct {
	For    string `json:"for"`
	Sealed []byte `json:"sealed"`
}

func (sealing) Encode(_ context.Context, value json.RawMessage, jobID, kind string) (json.RawMessage, error) {
	return json.Marshal(envelope{kind + " of " + jobID, value})
}

func (sealing) Decode(_ context.Context, value json.RawMessage, jobID, kind string) (json.RawMessage, error) {
	var opened envelope
	if json.Unmarshal(value, &opened) != nil || opened.For != kind+" of "+jobID {
		return nil, errors.New("it is not sealed")
	}
	return opened.Sealed, nil
}

type counting struct {
	sealing
	count int
}

func (c *counting) Encode(context.Context, json.RawMessage, string, string) (json.RawMessage, error) {
	c.count++
	return json.Marshal(c.count)
}

func first(ctx context.Context, job *duewheel.Job[string]) (string, error) {
	var checkpoint, callback string
	if !must(job.Callback(&callback)) {
		return "", errors.Join(job.Checkpoint(ctx, "plain checkpoint"), duewheel.WaitForCallback(time.Minute))
	}
	must(job.LastCheckpoint(&checkpoint))
	must(job.FollowUp(duewheel.Command{JobID: "b", Type: "second", Payload: "plain follow-up", After: []string{"a"}}))
	return strings.Join([]string{job.Payload, checkpoint, callback}, ", "), nil
}

func second(_ context.Context, job *duewheel.Job[string]) (string, error) {
	var result string
	err := json.Unmarshal(must(job.Results())["a"], &result)
	return result + ", " + job.Payload, err
}

func main() {
	ctx, config := context.Background(), duewheel.Config{Codec: sealing{}}
	client, worker := duewheel.NewClient(config), duewheel.NewWorker(duewheel.WorkerOptions{Config: config})
	duewheel.Handle(worker, "first", 2, first)
	duewheel.Handle(worker, "second", 1, second)
	go func() { log.Fatal(worker.Run(ctx)) }()

	must(client.Schedule(ctx, duewheel.Command{JobID: "a", Type: "first", Payload: "plain payload"}))
	var result, payload string
	must(0, client.Callback(ctx, duewheel.Command{JobID: "a", Payload: "plain callback"}))
	must(0, client.Result(ctx, "a", nil))
	must(0, client.Result(ctx, "b", &result))
	must(0, json.Unmarshal(must(client.Get(ctx, "a")).Payload, &payload))
	fmt.Printf("%s\n%s\n", result, payload)

	backoff := map[string]any{"backoff": map[string]any{"initial": "10ms"}}
	bad := duewheel.Command{JobID: "bad", Type: "first", Payload: 1, MaxAttempts: 2, Fields: backoff}
	must(duewheel.NewClient(duewheel.Config{}).Schedule(ctx, bad))
	var failed *duewheel.JobFailed
	if errors.As(client.Result(ctx, "bad", nil), &failed) {
		fmt.Println(failed.Job.EndCode, failed.Job.Attempts)
	}
	var undecoded *duewheel.CodecError
	if _, err := client.Get(ctx, "bad"); errors.As(err, &undecoded) {
		fmt.Println(undecoded.Direction + "_failed")
	}
	twice := duewheel.Command{JobID: "twice", Type: "first", Payload: 1}
	if _, err := duewheel.NewClient(duewheel.Config{Codec: &counting{}}).Schedule(ctx, twice); err != nil {
		fmt.Println("unrepeatable")
	}
}

func must[Value any](value Value, err error) Value {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
