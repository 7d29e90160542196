// Runs workers of the Go SDK. Each line that it prints is a JSON list: a job's index, how late it started, and so on.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"duewheel"
)

type payload struct{ Index, Due int64 }

func main() {
	count, slots := flag.Int("workers", 1, "how many"), flag.Int("slots", 1, "of each worker")
	handlerTime := flag.Duration("handler", 0, "how long a handler takes")
	flag.Parse()
	var mutex sync.Mutex
	var pairs []int64
	handle := func(_ context.Context, job *duewheel.Job[payload]) (any, error) {
		mutex.Lock()
		pairs = append(pairs, job.Payload.Index, time.Now().UnixMilli()-job.Payload.Due)
		mutex.Unlock()
		time.Sleep(*handlerTime)
		return nil, nil
	}
	for index := range *count {
		worker := duewheel.NewWorker(duewheel.WorkerOptions{Name: fmt.Sprint("go-", index)})
		duewheel.Handle(worker, "bench", *slots, handle)
		go func() { log.Fatal(worker.Run(context.Background())) }()
	}
	for range time.Tick(20 * time.Millisecond) {
		mutex.Lock()
		if len(pairs) > 0 {
			_ = json.NewEncoder(os.Stdout).Encode(pairs)
		}
		pairs = pairs[:0]
		mutex.Unlock()
	}
}
