package duewheel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

const (
	retryFor   = 30 * time.Second
	tryTimeout = 15 * time.Second
)

var (
	// ErrUnavailable means that no server answered in time. A command may still take effect.
	ErrUnavailable = errors.New("duewheel: no server answered")
	// ErrResultDropped means that the job succeeded, but its result was too large to keep, or was not JSON.
	ErrResultDropped = errors.New("duewheel: the job succeeded, but its result was dropped")
)

// A Client sends commands and reads jobs. It is safe for concurrent use. Each call tries for up to 30 seconds, or until
// its context ends, and no command is applied twice.
type Client struct {
	api   *api
	coder *coder
}

// NewClient opens no connection.
func NewClient(config Config) *Client { return &Client{newAPI(config), &coder{codec: config.Codec}} }

// Applied is what became of a command.
type Applied struct {
	JobID string `json:"job_id"`
	// Outcome is "created", "changed" or "unchanged". From Batch it can also be "rejected".
	Outcome string `json:"outcome"`
	Version int    `json:"version"`
	// Refusal is set if the command was rejected.
	Refusal *Refusal `json:"-"`
}

// Schedule creates or replaces a job.
func (c *Client) Schedule(ctx context.Context, job Command) (Applied, error) {
	return c.apply(ctx, "upsert", job)
}

// Create fails with ErrConflict if a different job has that id.
func (c *Client) Create(ctx context.Context, job Command) (Applied, error) {
	return c.apply(ctx, "create", job)
}

// Update changes only the fields that are given.
func (c *Client) Update(ctx context.Context, changes Command) (Applied, error) {
	return c.apply(ctx, "update", changes)
}

// Debounce runs the job once, after a burst of such calls.
func (c *Client) Debounce(ctx context.Context, job Command) (Applied, error) {
	return c.apply(ctx, "debounce", job)
}

// Cancel keeps a pending run from starting, and aborts a running one.
func (c *Client) Cancel(ctx context.Context, jobID string) error { return c.act(ctx, "cancel", jobID) }

// Delete cancels the job and forgets it.
func (c *Client) Delete(ctx context.Context, jobID string) error { return c.act(ctx, "delete", jobID) }

// Pause holds the job's coming runs and retries.
func (c *Client) Pause(ctx context.Context, jobID string) error { return c.act(ctx, "pause", jobID) }

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, jobID string) error { return c.act(ctx, "resume", jobID) }

// Trigger runs the job now.
func (c *Client) Trigger(ctx context.Context, jobID string) error {
	return c.act(ctx, "trigger", jobID)
}

// Retry gives a failed or cancelled run fresh attempts.
func (c *Client) Retry(ctx context.Context, jobID string) error { return c.act(ctx, "retry", jobID) }

// Dismiss drops a failed run.
func (c *Client) Dismiss(ctx context.Context, jobID string) error {
	return c.act(ctx, "dismiss", jobID)
}

// Callback gives the command's Payload to the run of its JobID that waits for a callback, or will.
func (c *Client) Callback(ctx context.Context, callback Command) error {
	_, err := c.apply(ctx, "callback", callback)
	return err
}

// Backfill runs a recurring job's past occurrences.
func (c *Client) Backfill(ctx context.Context, jobID string, from, to time.Time) error {
	_, err := c.apply(ctx, "backfill", Command{JobID: jobID, Fields: map[string]any{"from": from, "to": to}})
	return err
}

// Batch applies up to 10,000 commands of any kind. Each succeeds or is refused by itself.
func (c *Client) Batch(ctx context.Context, commands ...Command) ([]Applied, error) {
	results := make([]Applied, len(commands))
	open, places := make([]Command, len(commands)), make([]int, len(commands))
	for index, command := range commands {
		command, err := c.coder.encodeCommand(ctx, command, true)
		if err != nil {
			return nil, err
		}
		command.CommandID = cmp.Or(command.CommandID, newID())
		open[index], places[index] = command, index
	}
	body, err := encode(open)
	if err != nil {
		return nil, err
	}
	return results, retry(ctx, func(ctx context.Context) error {
		var answer struct{ Results []json.RawMessage }
		if err := c.api.call(ctx, tryTimeout, http.MethodPost, "/batch", body, &answer); err != nil {
			return err
		}
		var unknown error
		kept := 0
		for index, text := range answer.Results {
			result, problem := &results[places[index]], &Refusal{}
			if err := errors.Join(json.Unmarshal(text, result), json.Unmarshal(text, problem)); err != nil {
				return err
			}
			switch result.Outcome {
			case "rejected":
				result.Refusal = problem
			case "accepted", "unavailable":
				unknown = errors.New(cmp.Or(problem.Detail, "Kafka has the command, but no server applied it"))
				open[kept], places[kept] = open[index], places[index]
				kept++
			}
		}
		body, _ = encode(open[:kept])
		return unknown
	})
}

func (c *Client) act(ctx context.Context, op, jobID string) error {
	_, err := c.apply(ctx, op, Command{JobID: jobID})
	return err
}

func (c *Client) apply(ctx context.Context, op string, command Command) (Applied, error) {
	command.Op = op
	results, err := c.Batch(ctx, command)
	if err != nil {
		return Applied{}, err
	}
	if results[0].Refusal != nil {
		return Applied{}, results[0].Refusal
	}
	return results[0], nil
}

// JobState is a job as a server shows it. Raw has all of its fields, which no codec has decoded.
type JobState struct {
	JobID     string          `json:"job_id"`
	Type      string          `json:"type"`
	Status    string          `json:"status"`
	Payload   json.RawMessage `json:"payload"`
	Version   int             `json:"version"`
	Attempts  int             `json:"attempts"`
	NextRunAt time.Time       `json:"next_run_at"`
	Progress  float64         `json:"progress"`
	EndCode   string          `json:"end_code"`
	History   []PastAttempt   `json:"history"`
	Raw       json.RawMessage `json:"-"`
}

// A PastAttempt is an entry of a job's history.
type PastAttempt struct {
	Attempt       int             `json:"attempt"`
	Outcome       string          `json:"outcome"`
	Owner         string          `json:"owner"`
	Result        json.RawMessage `json:"result"`
	ResultDropped bool            `json:"result_dropped"`
	Error         string          `json:"error"`
	Logs          []string        `json:"logs"`
}

// Get fails with ErrNotFound if there is no such job.
func (c *Client) Get(ctx context.Context, jobID string) (*JobState, error) {
	job, err := c.read(ctx, jobID)
	if err != nil {
		return nil, err
	}
	var message struct{ Target any }
	if err = json.Unmarshal(job.Raw, &message); err == nil && message.Target == nil {
		err = c.coder.apply(ctx, "decode", &job.Payload, jobID, "payload")
	}
	for index := range job.History {
		err = errors.Join(err, c.coder.apply(ctx, "decode", &job.History[index].Result, jobID, "result"))
	}
	return job, err
}

// Record is NewRecord, with this client's codec.
func (c *Client) Record(ctx context.Context, namespace string, partitions int, command Command) (Record, error) {
	command, err := c.coder.encodeCommand(ctx, command, true)
	if err != nil {
		return Record{}, err
	}
	return NewRecord(namespace, partitions, command)
}

func (c *Client) read(ctx context.Context, jobID string) (*JobState, error) {
	job := &JobState{}
	err := retry(ctx, func(ctx context.Context) error {
		return c.api.call(ctx, tryTimeout, http.MethodGet, "/job?job_id="+url.QueryEscape(jobID), nil, &job.Raw)
	})
	if err != nil {
		return nil, err
	}
	return job, json.Unmarshal(job.Raw, job)
}

// JobFailed is Result's error for a job that failed or was cancelled.
type JobFailed struct {
	Job *JobState
	// Reason is the error of its last attempt.
	Reason string
}

func (f *JobFailed) Error() string {
	return fmt.Sprintf("duewheel: the job %q is %s: %s", f.Job.JobID, f.Job.Status, cmp.Or(f.Reason, f.Job.EndCode))
}

// Result waits until the job has ended, and decodes what its handler returned into result, which may be nil.
func (c *Client) Result(ctx context.Context, jobID string, result any) error {
	for delay := 20 * time.Millisecond; ; delay = min(delay*3/2, time.Second) {
		job, err := c.read(ctx, jobID)
		if err != nil {
			return err
		}
		var last PastAttempt
		if len(job.History) > 0 {
			last = job.History[len(job.History)-1]
		}
		switch {
		case job.Status == "FAILED" || job.Status == "CANCELLED":
			return &JobFailed{job, last.Error}
		case job.Status != "SUCCEEDED":
			if !sleep(ctx, delay) {
				return ctx.Err()
			}
		case result == nil:
			return nil
		case last.ResultDropped:
			return ErrResultDropped
		case last.Result == nil:
			return nil
		default:
			if err := c.coder.apply(ctx, "decode", &last.Result, jobID, "result"); err != nil {
				return err
			}
			return decode(last.Result, result)
		}
	}
}

func retry(parent context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(parent, retryFor)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil || isRefusal(err) {
			return err
		}
		if !sleep(ctx, retryDelay) {
			return errors.Join(fmt.Errorf("%w: %v", ErrUnavailable, err), parent.Err())
		}
	}
}
