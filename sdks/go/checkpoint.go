package duewheel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"
)

// saved is a run's one checkpoint. With no steps, it is sent as the value alone.
type saved struct {
	Steps map[string]json.RawMessage `json:"$steps"`
	Value json.RawMessage            `json:"value,omitempty"`
}

func decodeSaved(text json.RawMessage) saved {
	var members map[string]json.RawMessage
	var steps map[string]json.RawMessage
	if json.Unmarshal(text, &members) != nil || json.Unmarshal(members["$steps"], &steps) != nil || steps == nil {
		return saved{map[string]json.RawMessage{}, text}
	}
	return saved{steps, members["value"]}
}

func (s saved) encode() (json.RawMessage, error) {
	// In a report, a bare null would mean no checkpoint.
	if len(s.Steps) == 0 && string(s.Value) != "null" && len(decodeSaved(s.Value).Value) == len(s.Value) {
		return s.Value, nil
	}
	return encode(s)
}

type checkpoints struct {
	mutex     sync.Mutex
	current   *saved
	usedNames map[string]bool
	// send returns once Kafka has the checkpoint. It is nil in a test.
	send func(context.Context, json.RawMessage) error
}

// lockSaved returns the checkpoint so far. The caller must unlock the mutex.
func (a *Attempt) lockSaved() saved {
	c := &a.checkpoints
	c.mutex.Lock()
	if c.current == nil {
		given := decodeSaved(a.RawCheckpoint)
		c.current, c.usedNames = &given, map[string]bool{}
	}
	return *c.current
}

func (a *Attempt) save(ctx context.Context, value any, change func(*saved, json.RawMessage)) error {
	text, err := encode(value)
	if err != nil {
		return Permanent(fmt.Errorf("a checkpoint or a step's result must be JSON: %w", err))
	}
	changed := a.lockSaved()
	defer a.checkpoints.mutex.Unlock()
	changed.Steps = maps.Clone(changed.Steps)
	change(&changed, text)
	if text, err = changed.encode(); err == nil && a.checkpoints.send != nil {
		err = a.checkpoints.send(ctx, text)
	}
	if err == nil {
		a.checkpoints.current = &changed
	}
	return err
}

// Checkpoint saves a value for the run's later attempts, and starts the timeout again. It returns once Kafka has the
// value. The error for one that is too large is permanent.
func (a *Attempt) Checkpoint(ctx context.Context, value any) error {
	return a.save(ctx, value, func(s *saved, text json.RawMessage) { s.Value = text })
}

// LastCheckpoint decodes what an earlier attempt of this run last gave to Checkpoint. It returns false if none has.
func (a *Attempt) LastCheckpoint(into any) (bool, error) {
	return decodeIfGiven(decodeSaved(a.RawCheckpoint).Value, into)
}

// Callback decodes the value that has ended the run's last WaitForCallback. It returns false if there has been none.
func (a *Attempt) Callback(into any) (bool, error) { return decodeIfGiven(a.RawCallback, into) }

func decodeIfGiven(text json.RawMessage, into any) (bool, error) {
	if len(text) == 0 {
		return false, nil
	}
	return true, decode(text, into)
}

// Step calls work unless an earlier attempt of this run has finished the step, and returns its result either way, as
// that is read back from JSON. A step runs again if its worker dies inside it.
func Step[Result any](ctx context.Context, a *Attempt, name string, work func() (Result, error)) (Result, error) {
	var result Result
	text, wasUsed := a.markStep(name, true)
	// A loop that reuses a name would silently do its work only once.
	if wasUsed {
		return result, Permanent(fmt.Errorf("the step %q was called twice: give each its own name", name))
	}
	if text == nil {
		if ctx.Err() != nil {
			return result, context.Cause(ctx)
		}
		fresh, err := work()
		if err == nil {
			err = a.save(ctx, fresh, func(s *saved, encoded json.RawMessage) { s.Steps[name], text = encoded, encoded })
		}
		if err != nil {
			a.markStep(name, false)
			return result, err
		}
	}
	return result, decode(text, &result)
}

func (a *Attempt) markStep(name string, isUsed bool) (result json.RawMessage, wasUsed bool) {
	result = a.lockSaved().Steps[name]
	defer a.checkpoints.mutex.Unlock()
	wasUsed, a.checkpoints.usedNames[name] = a.checkpoints.usedNames[name], isUsed
	return result, wasUsed
}

// sendCheckpoint makes a request of its own, so that the server can refuse it without holding up other reports.
func (r *runner) sendCheckpoint(ctx context.Context, e *execution, checkpoint json.RawMessage) error {
	if err := r.coder.apply(ctx, "encode", &checkpoint, e.JobID, "checkpoint"); err != nil {
		return err
	}
	// A handler does not time out for waiting on a server.
	e.timeout.Stop()
	defer e.timeout.Reset(time.Duration(e.TimeoutMs) * time.Millisecond)
	heartbeat := report{Event: "attempt.heartbeat", Checkpoint: checkpoint, DurationMs: milliseconds(time.Since(e.startedAt))}
	body, _ := encode(map[string]any{"reports": []report{r.named(e, heartbeat)}})
	for e.ctx.Err() == nil && ctx.Err() == nil {
		var answer struct{ Abort []string }
		var refusal *Refusal
		switch err := r.api.call(ctx, answerTimeout, http.MethodPost, r.path+"/reports", body, &answer); {
		case err == nil && len(answer.Abort) == 0:
			return nil
		case err == nil:
			r.abort(e.Token)
		case !isRefusal(err):
			sleep(ctx, retryDelay)
		case errors.As(err, &refusal) && refusal.Code == "too_large":
			return Permanent(err)
		default:
			return err
		}
	}
	return cmp.Or(context.Cause(e.ctx), context.Cause(ctx))
}
