package duewheel

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"time"
)

// logBytesMax bounds memory. The server keeps less.
const logBytesMax = 16 * 1024

// A Job is one attempt, with its payload decoded.
type Job[Payload any] struct {
	*Attempt
	Payload Payload
}

// An Attempt is what a handler and a middleware know of a job. Its methods are safe for concurrent use.
type Attempt struct {
	JobID string `json:"job_id"`
	Type  string `json:"type"`
	// Number counts from 1.
	Number      int               `json:"attempt"`
	MaxAttempts int               `json:"max_attempts"`
	Headers     map[string]string `json:"headers"`
	RawPayload  json.RawMessage   `json:"payload"`
	// PartialResults lacks the jobs in ResultsOmitted. Results checks for those.
	PartialResults     map[string]json.RawMessage `json:"results"`
	ResultsOmitted     []string                   `json:"results_omitted"`
	FailedDependencies []string                   `json:"failed_dependencies"`
	// Children says how the job's children ended, if it has any.
	Children      *struct{ Succeeded, Failed, Cancelled int } `json:"children"`
	ScheduledTime time.Time                                   `json:"-"`
	// LastCheckpoint and Callback decode these two. A test can set them.
	RawCheckpoint json.RawMessage `json:"checkpoint"`
	RawCallback   json.RawMessage `json:"callback"`

	checkpoints checkpoints

	mutex     sync.Mutex
	logs      string
	progress  *float64
	hasNews   bool
	followUps []Command
	// Encoded at once, since a handler may go on to change a payload.
	encoded []json.RawMessage
}

// NewTestJob makes a first attempt, with which a test can call a handler.
func NewTestJob[Payload any](payload Payload) *Job[Payload] {
	raw, _ := encode(payload)
	attempt := &Attempt{JobID: "test", Type: "test", Number: 1, MaxAttempts: 10, ScheduledTime: time.Now(), RawPayload: raw}
	return &Job[Payload]{attempt, payload}
}

// RunKey is the same on every attempt of a run. A handler can run twice, so use it as an idempotency key.
func (a *Attempt) RunKey() string { return fmt.Sprintf("%s@%d", a.JobID, a.ScheduledTime.UnixMilli()) }

// Results returns what each job in "after" returned. If any was left out, the error is permanent, so that a merge never
// goes on with only some of its inputs.
func (a *Attempt) Results() (map[string]json.RawMessage, error) {
	if len(a.ResultsOmitted) > 0 {
		return nil, Permanent(fmt.Errorf("the result of the job %q was left out", a.ResultsOmitted[0]))
	}
	return a.PartialResults, nil
}

// Logger writes to the attempt's log, whose end the job's history keeps.
func (a *Attempt) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(logWriter{a}, nil)) }

// Log adds a line to the attempt's log, formatted as by fmt.Sprintf.
func (a *Attempt) Log(format string, values ...any) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.logs += strings.TrimSuffix(fmt.Sprintf(format, values...), "\n") + "\n"
	a.logs, a.hasNews = a.logs[max(len(a.logs)-logBytesMax, 0):], true
}

// Logs returns what has been logged so far.
func (a *Attempt) Logs() string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return strings.TrimSuffix(a.logs, "\n")
}

// Progress publishes a number of your choice, at most once a second. One that is not finite is ignored.
func (a *Attempt) Progress(value float64) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if !math.IsNaN(value) && !math.IsInf(value, 0) {
		a.progress, a.hasNews = &value, true
	}
}

// FollowUp adds a command that is applied exactly once if this attempt's success ends the run, and otherwise never. It
// returns the id of the command's job.
func (a *Attempt) FollowUp(command Command) (string, error) {
	command = command.withJobID()
	text, err := encode(command)
	if err != nil {
		return "", err
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.followUps, a.encoded = append(a.followUps, command), append(a.encoded, text)
	return command.JobID, nil
}

// FollowUps returns those commands.
func (a *Attempt) FollowUps() []Command {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.followUps
}

func (a *Attempt) encodedFollowUps() []json.RawMessage {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.encoded
}

func (a *Attempt) news() (progress *float64, hasNews bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	hasNews, a.hasNews = a.hasNews, false
	return a.progress, hasNews
}

type logWriter struct{ attempt *Attempt }

func (w logWriter) Write(line []byte) (int, error) {
	w.attempt.Log("%s", line)
	return len(line), nil
}
