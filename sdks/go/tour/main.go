// Uses what conformance leaves out, against a real server. test/ecosystem/sdks.test.ts checks what it prints.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"duewheel"
)

type order struct {
	ID   int64  `json:"id"`
	Mode string `json:"mode"`
}

var client = duewheel.NewClient(duewheel.Config{})

func orderJob(jobID, mode string) duewheel.Command {
	return duewheel.Command{JobID: jobID, Type: "order", Payload: order{9007199254740993, mode}}
}

func must[Value any](value Value, err error) Value {
	if err != nil {
		panic(err)
	}
	return value
}

func handle(ctx context.Context, job *duewheel.Job[order]) (any, error) {
	switch job.Payload.Mode {
	case "later":
		return nil, duewheel.RetryAfter(errors.New("busy"), 100*time.Millisecond)
	case "crash":
		panic("crashed")
	case "large":
		return strings.Repeat("x", 10_000_000), nil
	case "second":
		var first int64
		err := json.Unmarshal(must(job.Results())["first"], &first)
		return first + 1, err
	case "busy":
		job.Progress(0.5)
		for end := time.Now().Add(must(time.ParseDuration(os.Getenv("BUSY_MS") + "ms"))); time.Now().Before(end); {
			continue
		}
		return job.Number, nil
	}
	job.Log("inner")
	second := orderJob("second", "second")
	second.After = []string{"first"}
	must(job.FollowUp(second))
	must(client.Schedule(ctx, duewheel.Command{Type: "traced"}))
	return job.Payload.ID, nil
}

func sayResult(name, jobID string) {
	var result int64
	var failed *duewheel.JobFailed
	switch err := client.Result(context.Background(), jobID, &result); {
	case errors.As(err, &failed):
		fmt.Println(name, failed.Job.Status)
	case errors.Is(err, duewheel.ErrResultDropped):
		fmt.Println(name, "SUCCEEDED")
	default:
		fmt.Println(name, must(result, err))
	}
}

func sayRefusal(_ any, err error) {
	var refusal *duewheel.Refusal
	if errors.As(err, &refusal) {
		fmt.Println("refused", refusal.Code)
	}
}

func main() {
	if job := duewheel.NewTestJob(order{Mode: "busy"}); job.Number != 1 || job.Logs() != "" {
		panic("a test job is not a first attempt")
	}
	if _, err := (&duewheel.Attempt{ResultsOmitted: []string{"a"}}).Results(); err == nil {
		panic("an omitted result went unnoticed")
	}
	outer := func(ctx context.Context, attempt *duewheel.Attempt, next func(context.Context) (any, error)) (any, error) {
		attempt.Log("outer")
		return next(ctx)
	}
	worker := duewheel.NewWorker(duewheel.WorkerOptions{Name: "tour", Middleware: []duewheel.Middleware{outer}})
	duewheel.Handle(worker, "order", 4, handle)
	ctx := context.Background()
	working, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- worker.Run(working) }()

	traced := duewheel.WithTrace(ctx, map[string]string{"traceparent": os.Getenv("TRACEPARENT")})
	must(client.Schedule(traced, orderJob("first", "plain")))
	sayResult("result", "first")
	sayResult("follow-up", "second")
	later, crash := orderJob("later", "later"), orderJob("crash", "crash")
	later.MaxAttempts, later.Fields, crash.MaxAttempts = 2, map[string]any{"backoff": map[string]any{"initial": time.Hour}}, 1
	invalid := duewheel.Command{JobID: "invalid", Type: "order", Payload: "text"}
	must(client.Batch(ctx, later, crash, orderJob("large", "large"), orderJob("busy", "busy"), invalid))
	for _, jobID := range []string{"later", "crash", "large", "invalid", "busy"} {
		sayResult(jobID, jobID)
	}
	stop()
	must(0, <-stopped)

	odd := orderJob("a/b ?é", "plain")
	odd.RunAt = must(time.Parse(time.RFC3339, "2100-01-01T09:00:00.123456789+01:00"))
	must(client.Schedule(ctx, odd))
	must(client.Update(ctx, duewheel.Command{JobID: odd.JobID, Timeout: 90 * time.Second}))
	must(0, client.Pause(ctx, odd.JobID))
	fmt.Println("status", must(client.Get(ctx, odd.JobID)).Status)
	_, err := client.Get(ctx, "nobody")
	fmt.Println("missing", errors.Is(err, duewheel.ErrNotFound))
	sayRefusal(nil, client.Cancel(ctx, "nobody"))
	sayRefusal(client.Create(ctx, duewheel.Command{JobID: "first", Type: "order", Payload: 1}))
	sayRefusal(client.Schedule(ctx, duewheel.Command{Type: "order", Cron: "often"}))
	wrong := duewheel.Config{Token: "wrong"}
	sayRefusal(duewheel.NewClient(wrong).Get(ctx, "first"))
	stranger := duewheel.NewWorker(duewheel.WorkerOptions{Config: wrong})
	duewheel.Handle(stranger, "order", 1, handle)
	sayRefusal(nil, stranger.Run(ctx))
	for _, jobID := range []string{"a", "ab", "abc", "abcd", "é😀x", "{acme}1", "{acme}", "{}1"} {
		record := must(duewheel.NewRecord("ns", 1000, duewheel.Command{Op: "cancel", JobID: jobID}))
		fmt.Println("record", record.Topic, record.Partition)
	}
}
