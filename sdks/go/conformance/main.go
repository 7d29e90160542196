// The worker for "duewheel conformance".
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"duewheel"
)

type task struct {
	Action    string
	Value     any
	Until, Ms int64
}

func handle(ctx context.Context, job *duewheel.Job[task]) (any, error) {
	switch task := job.Payload; task.Action {
	case "fail":
		if job.Number == 1 {
			return nil, errors.New("planned")
		}
	case "reject":
		return nil, duewheel.Permanent(errors.New("planned"))
	case "snooze":
		if time.Now().UnixMilli() < task.Until {
			return nil, duewheel.Snooze(time.Second)
		}
	case "sleep":
		fmt.Println("started", job.JobID)
		select {
		case <-time.After(time.Duration(task.Ms) * time.Millisecond):
		case <-ctx.Done():
			fmt.Println("stopped", job.JobID)
		}
	}
	return job.Payload.Value, nil
}

func main() {
	worker := duewheel.NewWorker(duewheel.WorkerOptions{DrainTimeout: 3 * time.Second})
	duewheel.Handle(worker, "conformance", 4, handle)
	if err := worker.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
