package duewheel

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"time"
)

// A Command creates or changes a job. Fields with zero values are left out, and the server checks the rest.
type Command struct {
	// Op defaults to "upsert". The client's methods set it.
	Op string
	// JobID is made up if a command that creates a job has none.
	JobID       string
	Key         string
	Type        string
	Payload     any
	RunAt       time.Time
	Delay       time.Duration
	Cron        string
	Every       string
	RRule       string
	Timezone    string
	MaxAttempts int
	Timeout     time.Duration
	AlertAfter  time.Duration
	Priority    string
	After       []string
	Parent      string
	Headers     map[string]string
	// CommandID makes a repeat harmless. The client makes one up for its own retries.
	CommandID string
	// Fields has any other field under its name in the protocol, such as "calendar" or "if_version". A nil value resets
	// a field in an update.
	Fields map[string]any
}

// MarshalJSON writes the command as the protocol spells it.
func (c Command) MarshalJSON() ([]byte, error) {
	fields := map[string]any{}
	put := func(name string, value any, isGiven bool) {
		if isGiven {
			fields[name] = value
		}
	}
	for name, text := range map[string]string{
		"op": c.Op, "job_id": c.JobID, "key": c.Key, "type": c.Type, "cron": c.Cron, "every": c.Every, "rrule": c.RRule,
		"timezone": c.Timezone, "priority": c.Priority, "parent": c.Parent, "command_id": c.CommandID,
	} {
		put(name, text, text != "")
	}
	put("payload", c.Payload, c.Payload != nil)
	put("run_at", c.RunAt, !c.RunAt.IsZero())
	put("delay", c.Delay, c.Delay != 0)
	put("max_attempts", c.MaxAttempts, c.MaxAttempts != 0)
	put("timeout", c.Timeout, c.Timeout != 0)
	put("alert_after", c.AlertAfter, c.AlertAfter != 0)
	put("after", c.After, c.After != nil)
	put("headers", c.Headers, c.Headers != nil)
	maps.Copy(fields, c.Fields)
	for name, value := range fields {
		var err error
		if name != "payload" {
			if fields[name], err = withDurationsAsText(value); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return encode(fields)
}

// withDurationsAsText is needed because JSON would have a duration as a bare number of nanoseconds.
func withDurationsAsText(value any) (_ any, err error) {
	switch value := value.(type) {
	case time.Duration:
		if value != 0 && value.Milliseconds() == 0 {
			return nil, fmt.Errorf("%s is under a millisecond: multiply it by a unit, such as time.Second", value)
		}
		return fmt.Sprintf("%dms", value.Milliseconds()), nil
	case []time.Duration:
		texts := make([]any, len(value))
		for index := 0; index < len(value) && err == nil; index++ {
			texts[index], err = withDurationsAsText(value[index])
		}
		return texts, err
	case map[string]any:
		copied := make(map[string]any, len(value))
		for name, member := range value {
			if copied[name], err = withDurationsAsText(member); err != nil {
				break
			}
		}
		return copied, err
	}
	return value, nil
}

// withJobID gives a new job its id here, so that a command which is sent twice makes one job.
func (c Command) withJobID() Command {
	jobID, _ := c.Fields["job_id"].(string)
	key, _ := c.Fields["key"].(string)
	c.JobID, c.Key = cmp.Or(jobID, c.JobID), cmp.Or(key, c.Key)
	if c.JobID == "" && (c.Op == "" || c.Op == "upsert" || c.Op == "create") {
		c.JobID = newID()
		if c.Key != "" {
			c.JobID = "{" + c.Key + "}" + c.JobID
		}
	}
	return c
}

// newID returns a random UUID.
func newID() string {
	var id [16]byte
	if _, err := rand.Read(id[:]); err != nil {
		panic(err)
	}
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
