package duewheel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"sync"
	"time"
)

const (
	claimCountMax = 1000
	claimWait     = 20 * time.Second
	// answerTimeout is short enough to reach another server within a lease, after one that is frozen.
	answerTimeout = 7 * time.Second
	checkInterval = 250 * time.Millisecond
	flushTimeout  = 4 * time.Second
	// If a claim and its answer were on their way for longer than travelMax, the runs may have been cancelled since.
	travelMax = 250 * time.Millisecond
)

type execution struct {
	Attempt
	ScheduledMs int64  `json:"scheduled_time"`
	Token       string `json:"token"`
	TimeoutMs   int64  `json:"timeout_ms"`
	LeaseMs     int64  `json:"lease_ms"`

	ctx                 context.Context
	cancel              context.CancelCauseFunc
	timeout             *time.Timer
	startedAt, beatenAt time.Time
	hasUnsentNews       bool
}

// A runner claims and runs the jobs of one type.
type runner struct {
	*Worker
	path    string
	logger  *slog.Logger
	call    func(context.Context, *Attempt) (any, error)
	taken   chan struct{}
	outbox  *outbox
	mutex   sync.Mutex
	running map[string]*execution
}

func newRunner(worker *Worker, jobType string, slots int, call func(context.Context, *Attempt) (any, error)) *runner {
	return &runner{
		Worker:  worker,
		path:    "/work/" + url.PathEscape(jobType),
		logger:  worker.options.Logger.With("type", jobType),
		call:    call,
		taken:   make(chan struct{}, slots),
		outbox:  newOutbox(),
		running: map[string]*execution{},
	}
}

// run calls stop if it is refused.
func (r *runner) run(ctx context.Context, stop func()) error {
	// Handlers and requests keep the context's values, and go on through the drain.
	lasting, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	reported, claimed := make(chan struct{}), make(chan struct{})
	var refusal error
	go func() { defer close(reported); r.reportAll(lasting) }()
	claiming, endClaiming := context.WithCancel(lasting)
	defer endClaiming()
	go func() { defer close(claimed); refusal = r.claimAll(ctx, claiming, lasting); stop() }()

	<-ctx.Done()
	deadline := time.Now().Add(r.options.DrainTimeout)
	r.endClaim(claiming, claimed)
	endClaiming()
	<-claimed
	for len(r.all()) > 0 && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
	for _, unfinished := range r.all() {
		r.end(unfinished, &report{Event: "attempt.snoozed", DelayMs: milliseconds(0), HandedBack: true}, ErrStopping)
	}
	r.outbox.close()
	defer time.AfterFunc(flushTimeout, end).Stop()
	<-reported
	return refusal
}

func (r *runner) claimAll(stopping, requests, handlers context.Context) error {
	outage := outageLog{logger: r.logger, subject: "claiming jobs"}
	for stopping.Err() == nil {
		select {
		case <-stopping.Done():
			return nil
		case r.taken <- struct{}{}:
			<-r.taken
		}
		executions, err := r.claim(requests, min(cap(r.taken)-len(r.taken), claimCountMax))
		if isRefusal(err) {
			return err
		}
		for _, execution := range executions {
			r.start(handlers, execution)
		}
		if stopping.Err() == nil && outage.note(err) {
			sleep(stopping, retryDelay)
		}
	}
	return nil
}

func (r *runner) claim(ctx context.Context, count int) ([]*execution, error) {
	body, _ := encode(map[string]any{"worker": r.options.Name, "max": count, "wait": claimWait.String()})
	var answer struct {
		Executions []*execution
		WaitedMs   int64 `json:"waited_ms"`
	}
	askedAt := time.Now()
	if err := r.api.call(ctx, claimWait+answerTimeout, http.MethodPost, r.path+"/claim", body, &answer); err != nil {
		return nil, err
	}
	if len(answer.Executions) > 0 && time.Since(askedAt)-time.Duration(answer.WaitedMs)*time.Millisecond > travelMax {
		return r.stillWanted(ctx, answer.Executions)
	}
	return answer.Executions, nil
}

func (r *runner) stillWanted(ctx context.Context, executions []*execution) ([]*execution, error) {
	heartbeats := make([]report, len(executions))
	for index, e := range executions {
		e.startedAt = time.Now()
		heartbeats[index] = r.named(e, report{Event: "attempt.heartbeat"})
	}
	body, _ := encode(map[string]any{"reports": heartbeats})
	var answer struct{ Abort []string }
	if err := r.api.call(ctx, answerTimeout, http.MethodPost, r.path+"/reports", body, &answer); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(executions, func(e *execution) bool { return slices.Contains(answer.Abort, e.Token) }), nil
}

// endClaim has the waiting claim answered, with a claim for nothing. Closing the connection instead could lose an
// answer that is on its way. The waiting claim can overtake this one, so it is sent a few times.
func (r *runner) endClaim(ctx context.Context, claimed <-chan struct{}) {
	for range 4 {
		ctx, cancel := context.WithTimeout(ctx, checkInterval)
		_, _ = r.claim(ctx, 0)
		select {
		case <-claimed:
			cancel()
			return
		case <-ctx.Done():
			cancel()
		}
	}
}

func (r *runner) start(parent context.Context, e *execution) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.running[e.Token] != nil {
		return
	}
	r.taken <- struct{}{}
	r.running[e.Token] = e
	e.ScheduledTime, e.startedAt, e.beatenAt = time.UnixMilli(e.ScheduledMs), time.Now(), time.Now()
	e.ctx, e.cancel = context.WithCancelCause(WithTrace(parent, e.Headers))
	// A context's own deadline could not be moved by a checkpoint.
	e.timeout = time.AfterFunc(time.Duration(e.TimeoutMs)*time.Millisecond, func() { e.cancel(context.DeadlineExceeded) })
	e.checkpoints.send = func(ctx context.Context, text json.RawMessage) error { return r.sendCheckpoint(ctx, e, text) }
	go func() {
		defer func() { e.timeout.Stop(); <-r.taken }()
		// This stands if the handler ends its goroutine with runtime.Goexit.
		outcome := report{Event: "attempt.failed", Code: "handler_error", Error: "the handler did not return"}
		defer func() {
			if value := recover(); value != nil {
				outcome = failure(&panicked{value, string(debug.Stack())})
			}
			if !r.endIfTimedOut(e) {
				r.end(e, &outcome, nil)
			}
		}()
		outcome = r.attempt(e)
	}()
}

func (r *runner) attempt(e *execution) report {
	// Decoding can take so long that the attempt has ended.
	if err := cmp.Or(r.coder.decodeAttempt(e.ctx, &e.Attempt), context.Cause(e.ctx)); err != nil {
		return failure(err)
	}
	result, err := r.call(e.ctx, &e.Attempt)
	if err != nil {
		return failure(err)
	}
	return success(e.ctx, r.coder, &e.Attempt, result)
}

func (r *runner) endIfTimedOut(e *execution) bool {
	if !errors.Is(context.Cause(e.ctx), context.DeadlineExceeded) {
		return false
	}
	text := fmt.Sprintf("the attempt took longer than %s", time.Duration(e.TimeoutMs)*time.Millisecond)
	r.end(e, &report{Event: "attempt.failed", Code: "timeout", Error: text}, nil)
	return true
}

// end takes an attempt's first ending, and ignores any later one. An attempt that was aborted has no outcome.
func (r *runner) end(e *execution, outcome *report, cause error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.running[e.Token] != e {
		return
	}
	delete(r.running, e.Token)
	e.cancel(cause)
	if outcome != nil {
		outcome.DurationMs, outcome.Logs = milliseconds(time.Since(e.startedAt)), e.Logs()
		r.add(e, *outcome)
		// An error's text can quote a payload, so that goes only to the job's history.
		if outcome.Event == "attempt.failed" {
			r.logger.Warn("duewheel: an attempt has failed", "job_id", e.JobID, "attempt", e.Number, "code", outcome.Code)
		} else if outcome.ResultDropped {
			r.logger.Warn("duewheel: a result was dropped; the job's log says why", "job_id", e.JobID)
		}
	}
}

func (r *runner) add(e *execution, about report) { r.outbox.add(r.named(e, about)) }

func (r *runner) named(e *execution, about report) report {
	about.JobID, about.ScheduledTime, about.Attempt, about.Token = e.JobID, e.ScheduledMs, e.Number, e.Token
	about.Owner, about.StartedAt = r.options.Name, e.startedAt.UnixMilli()
	return about
}

func (r *runner) all() []*execution {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	executions := make([]*execution, 0, len(r.running))
	for _, e := range r.running {
		executions = append(executions, e)
	}
	return executions
}
