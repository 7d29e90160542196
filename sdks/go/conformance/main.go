// The worker for "duewheel conformance".
package main

import (
	"cmp"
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
	Times     int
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
	case "save":
		return save(ctx, job)
	case "advance":
		for count := range task.Times {
			time.Sleep(time.Duration(task.Ms) * time.Millisecond)
			if err := job.Checkpoint(ctx, count); err != nil {
				return nil, err
			}
		}
	case "wait":
		var value any
		if hasCome, err := job.Callback(&value); hasCome {
			return value, err
		}
		return nil, duewheel.WaitForCallback(time.Hour)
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

func save(ctx context.Context, job *duewheel.Job[task]) (last any, err error) {
	say := func() (int, error) { return fmt.Println("started", job.JobID) }
	if _, err := duewheel.Step(ctx, job.Attempt, "say", say); err != nil {
		return nil, err
	}
	if job.Number == 1 {
		return nil, cmp.Or(job.Checkpoint(ctx, job.Payload.Value), errors.New("planned"))
	}
	_, err = job.LastCheckpoint(&last)
	return last, err
}

func main() {
	worker := duewheel.NewWorker(duewheel.WorkerOptions{DrainTimeout: 3 * time.Second})
	duewheel.Handle(worker, "conformance", 4, handle)
	if err := worker.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
