package duewheel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Why a handler's context has ended, as context.Cause tells. After a timeout, that is context.DeadlineExceeded.
var (
	ErrCancelled = errors.New("duewheel: the attempt is no longer wanted")
	ErrStopping  = errors.New("duewheel: the worker is stopping")
)

// A Handler runs one attempt. What it returns is the job's result. Once its context has ended, that is ignored.
type Handler[Payload, Result any] func(ctx context.Context, job *Job[Payload]) (Result, error)

// A Middleware runs around every attempt, and calls next to go on.
type Middleware func(ctx context.Context, attempt *Attempt, next func(context.Context) (any, error)) (any, error)

// WorkerOptions has a default for each field.
type WorkerOptions struct {
	Config
	// Name is shown in events and history, and must be this worker's alone. It defaults to the host and process id.
	Name string
	// DrainTimeout is how long running handlers may finish once the worker stops. It defaults to 25 seconds.
	DrainTimeout time.Duration
	// Middleware's first is the outermost.
	Middleware []Middleware
	Logger     *slog.Logger
}

// A Worker runs the jobs of some types, and shares them with every other worker of those types.
type Worker struct {
	options WorkerOptions
	api     *api
	coder   *coder
	runners []*runner
}

// NewWorker makes a worker with no handlers.
func NewWorker(options WorkerOptions) *Worker {
	host, _ := os.Hostname()
	options.Name = cmp.Or(options.Name, fmt.Sprintf("%s:%d", host, os.Getpid()))
	options.DrainTimeout = cmp.Or(options.DrainTimeout, 25*time.Second)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	return &Worker{options: options, api: newAPI(options.Config), coder: &coder{codec: options.Codec}}
}

// Handle has the worker run up to slots jobs of that type at once. Call it before Run. A payload that does not decode
// fails its run.
func Handle[Payload, Result any](worker *Worker, jobType string, slots int, handler Handler[Payload, Result]) {
	if slots < 1 {
		panic("duewheel: a handler needs at least one slot")
	}
	call := func(ctx context.Context, attempt *Attempt) (any, error) {
		job := &Job[Payload]{Attempt: attempt}
		if err := decode(attempt.RawPayload, &job.Payload); err != nil {
			return nil, invalidPayload{fmt.Errorf("the payload is invalid: %w", err)}
		}
		return handler(ctx, job)
	}
	for index := len(worker.options.Middleware) - 1; index >= 0; index-- {
		middleware, next := worker.options.Middleware[index], call
		call = func(ctx context.Context, attempt *Attempt) (any, error) {
			return middleware(ctx, attempt, func(ctx context.Context) (any, error) { return next(ctx, attempt) })
		}
	}
	worker.runners = append(worker.runners, newRunner(worker, jobType, slots, call))
}

// Run works until the context ends, or the process gets SIGTERM or SIGINT. It then lets running handlers finish for
// DrainTimeout, hands the rest back at no cost to their attempts, and returns nil. It waits through an outage of any
// length, but stops with a *Refusal if a server refuses it, as for a wrong token.
func (w *Worker) Run(ctx context.Context) error {
	if len(w.runners) == 0 {
		return errors.New("duewheel: the worker has no handlers")
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	ends := make(chan error)
	for _, runner := range w.runners {
		go func() { ends <- runner.run(ctx, stop) }()
	}
	var refusal error
	for range w.runners {
		refusal = cmp.Or(refusal, <-ends)
	}
	return refusal
}
