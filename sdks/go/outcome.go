package duewheel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// PermanentError fails the run at once, with no more attempts.
type PermanentError struct{ Err error }

// Permanent wraps an error that another attempt would not cure.
func Permanent(err error) error { return &PermanentError{err} }

func (e *PermanentError) Error() string { return fmt.Sprint(e.Err) }
func (e *PermanentError) Unwrap() error { return e.Err }

// RetryAfterError fails the attempt, and has the next one start after Delay in place of the backoff.
type RetryAfterError struct {
	Err   error
	Delay time.Duration
	// HoldKey makes the other jobs with the same key wait too.
	HoldKey bool
}

// RetryAfter is for an answer such as HTTP's 429. It holds the job's key.
func RetryAfter(err error, delay time.Duration) error { return &RetryAfterError{err, delay, true} }

func (e *RetryAfterError) Error() string { return fmt.Sprint(e.Err) }
func (e *RetryAfterError) Unwrap() error { return e.Err }

// SnoozeError has the run tried again after Delay. It is no failure, and uses up no attempt.
type SnoozeError struct {
	Delay   time.Duration
	HoldKey bool
}

// Snooze is for a job that is not ready to run.
func Snooze(delay time.Duration) error { return &SnoozeError{Delay: delay} }

func (e *SnoozeError) Error() string { return fmt.Sprintf("snoozed for %s", e.Delay) }

// CallbackWait has the handler called again once a callback has come. It is no failure, and uses up no attempt.
type CallbackWait struct{ Timeout time.Duration }

// WaitForCallback is for work that another system finishes. If no callback comes in time, the attempt fails.
func WaitForCallback(timeout time.Duration) error { return &CallbackWait{timeout} }

func (e *CallbackWait) Error() string { return fmt.Sprintf("waiting %s for a callback", e.Timeout) }

type invalidPayload struct{ error }

type panicked struct {
	value any
	stack string
}

func (p *panicked) Error() string { return fmt.Sprintf("panic: %v", p.value) }

type report struct {
	Event         string            `json:"event"`
	JobID         string            `json:"job_id"`
	ScheduledTime int64             `json:"scheduled_time"`
	Attempt       int               `json:"attempt"`
	Token         string            `json:"token"`
	Owner         string            `json:"owner"`
	StartedAt     int64             `json:"started_at"`
	DurationMs    *int64            `json:"duration_ms,omitempty"`
	Progress      *float64          `json:"progress,omitempty"`
	Logs          string            `json:"logs,omitempty"`
	Result        json.RawMessage   `json:"result,omitempty"`
	ResultDropped bool              `json:"result_dropped,omitempty"`
	FollowUps     []json.RawMessage `json:"follow_ups,omitempty"`
	Error         string            `json:"error,omitempty"`
	Code          string            `json:"code,omitempty"`
	Stack         string            `json:"stack,omitempty"`
	Retry         *bool             `json:"retry,omitempty"`
	DelayMs       *int64            `json:"delay_ms,omitempty"`
	HoldKey       bool              `json:"hold_key,omitempty"`
	HandedBack    bool              `json:"handed_back,omitempty"`
	Checkpoint    json.RawMessage   `json:"checkpoint,omitempty"`
	Callback      bool              `json:"callback,omitempty"`
}

func milliseconds(duration time.Duration) *int64 {
	count := max(duration.Milliseconds(), 0)
	return &count
}

func success(ctx context.Context, coder *coder, attempt *Attempt, result any) report {
	followUps, err := coder.encodeFollowUps(ctx, attempt.encodedFollowUps())
	if err != nil {
		return failure(err)
	}
	outcome := report{Event: "attempt.succeeded", FollowUps: followUps}
	if result == nil {
		return outcome
	}
	var text json.RawMessage
	if text, err = encode(result); err == nil {
		err = coder.apply(ctx, "encode", &text, attempt.JobID, "result")
	}
	// The work is done, so a result that cannot be sent must not fail the attempt.
	if err != nil || len(text) > resultBytesMax {
		outcome.ResultDropped = true
		attempt.Log("the result was dropped: %v", cmp.Or(err, fmt.Errorf("it takes %d bytes", len(text))))
	} else if string(text) != "null" {
		outcome.Result = text
	}
	return outcome
}

func failure(err error) report {
	var (
		snooze     *SnoozeError
		wait       *CallbackWait
		permanent  *PermanentError
		retryAfter *RetryAfterError
		invalid    invalidPayload
		crash      *panicked
		codec      *CodecError
	)
	outcome := report{Event: "attempt.failed", Code: "handler_error", Error: err.Error()}
	switch {
	case errors.As(err, &codec):
		outcome.Code = codec.Direction + "_failed"
	case errors.As(err, &snooze):
		return report{Event: "attempt.snoozed", DelayMs: milliseconds(snooze.Delay), HoldKey: snooze.HoldKey}
	case errors.As(err, &wait):
		return report{Event: "attempt.snoozed", DelayMs: milliseconds(wait.Timeout), Callback: true}
	case errors.As(err, &invalid):
		outcome.Code, outcome.Retry = "invalid_payload", new(bool)
	case errors.As(err, &permanent):
		outcome.Code, outcome.Retry = "permanent_error", new(bool)
	case errors.As(err, &retryAfter):
		outcome.DelayMs, outcome.HoldKey = milliseconds(retryAfter.Delay), retryAfter.HoldKey
	case errors.As(err, &crash):
		outcome.Stack = crash.stack
	}
	outcome.Error = outcome.Error[:min(len(outcome.Error), logBytesMax)]
	return outcome
}
