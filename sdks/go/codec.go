package duewheel

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
)

// A Codec transforms the values that duewheel stores, as by encrypting them. Both methods take JSON and return JSON, and
// neither is called for null. The kind is "payload", "result", "checkpoint" or "callback".
type Codec interface {
	Encode(ctx context.Context, value json.RawMessage, jobID, kind string) (json.RawMessage, error)
	Decode(ctx context.Context, value json.RawMessage, jobID, kind string) (json.RawMessage, error)
}

// A CodecError is an error that a Codec has returned.
type CodecError struct {
	// Direction is "encode" or "decode".
	Direction, JobID, Kind string
	Err                    error
}

func (e *CodecError) Error() string {
	return fmt.Sprintf("the codec could not %s the %s of the job %q: %v", e.Direction, e.Kind, e.JobID, e.Err)
}
func (e *CodecError) Unwrap() error { return e.Err }

var errUnrepeatable = errors.New("duewheel: the codec gives another value each time, so a repeat of this call would " +
	"count as a change, and run the job again. Derive its nonce from the value, or give a CommandID, or use Create")

// A coder applies a codec, and changes nothing if there is none.
type coder struct {
	codec           Codec
	isKnownToRepeat atomic.Bool
}

// apply replaces the value.
func (c *coder) apply(ctx context.Context, direction string, value *json.RawMessage, jobID, kind string) error {
	if c.codec == nil || isNull(*value) {
		return nil
	}
	transform := c.codec.Decode
	if direction == "encode" {
		transform = c.codec.Encode
	}
	changed, err := transform(ctx, *value, jobID, kind)
	if err == nil && (!json.Valid(changed) || direction == "encode" && isNull(changed)) {
		err = errors.New("it returned no JSON value")
	}
	if err != nil {
		return &CodecError{direction, jobID, kind, err}
	}
	*value = changed
	return nil
}

func isNull(text json.RawMessage) bool { return len(text) == 0 || string(text) == "null" }

// encodeCommand gives the command its encoded payload, and its job id if it has none.
func (c *coder) encodeCommand(ctx context.Context, given Command, mayBeRepeated bool) (Command, error) {
	command := given.withJobID()
	// No worker reads a delayed message, so nothing would decode it.
	if c.codec == nil || command.Fields["target"] != nil {
		return command, nil
	}
	payload, isInFields := command.Fields["payload"]
	if !isInFields {
		payload = command.Payload
	}
	plain, err := encode(payload)
	kind := "payload"
	if command.Op == "callback" {
		kind = "callback"
		// A server would put true in place of no value, and the codec would not know it.
		if isNull(plain) {
			plain = []byte("true")
		}
	}
	if err != nil || isNull(plain) {
		return command, err
	}
	stored, again := json.RawMessage(plain), json.RawMessage(plain)
	if err := c.apply(ctx, "encode", &stored, command.JobID, kind); err != nil {
		return command, err
	}
	if mayBeRepeated && runsAgainIfChanged(given) && !c.isKnownToRepeat.Load() {
		if err := c.apply(ctx, "encode", &again, command.JobID, kind); err != nil {
			return command, err
		}
		if !bytes.Equal(stored, again) {
			return command, errUnrepeatable
		}
		c.isKnownToRepeat.Store(true)
	}
	command.Payload, command.Fields = stored, maps.Clone(command.Fields)
	delete(command.Fields, "payload")
	return command, nil
}

func runsAgainIfChanged(c Command) bool {
	for _, name := range []string{"command_id", "cron", "every", "rrule"} {
		if c.Fields[name] != nil {
			return false
		}
	}
	hasID := c.JobID != "" || c.Fields["job_id"] != nil
	return hasID && (c.Op == "" || c.Op == "upsert") && c.CommandID+c.Cron+c.Every+c.RRule == ""
}

func (c *coder) decodeAttempt(ctx context.Context, a *Attempt) error {
	if c.codec == nil {
		return nil
	}
	for jobID, result := range a.PartialResults {
		if err := c.apply(ctx, "decode", &result, jobID, "result"); err != nil {
			return err
		}
		a.PartialResults[jobID] = result
	}
	return errors.Join(
		c.apply(ctx, "decode", &a.RawPayload, a.JobID, "payload"),
		c.apply(ctx, "decode", &a.RawCheckpoint, a.JobID, "checkpoint"),
		c.apply(ctx, "decode", &a.RawCallback, a.JobID, "callback"),
	)
}

// encodeFollowUps takes commands that have been written as JSON already.
func (c *coder) encodeFollowUps(ctx context.Context, texts []json.RawMessage) ([]json.RawMessage, error) {
	if c.codec == nil {
		return texts, nil
	}
	encoded := make([]json.RawMessage, len(texts))
	for index, text := range texts {
		var command Command
		var payload struct{ Payload json.RawMessage }
		if err := errors.Join(decode(text, &command.Fields), json.Unmarshal(text, &payload)); err != nil {
			return nil, err
		}
		command.Op, _ = command.Fields["op"].(string)
		if payload.Payload != nil {
			command.Fields["payload"] = payload.Payload
		}
		command, err := c.encodeCommand(ctx, command, false)
		if err == nil {
			encoded[index], err = encode(command)
		}
		if err != nil {
			return nil, err
		}
	}
	return encoded, nil
}
