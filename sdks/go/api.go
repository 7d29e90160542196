// Package duewheel schedules jobs on duewheel's servers and runs them, over HTTP.
package duewheel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

const (
	retryDelay       = 500 * time.Millisecond
	presizedBytesMax = 16 << 20
)

// Config says where the servers are. Its zero value reads the environment.
type Config struct {
	// URL is a server's address, or several with commas between. It defaults to DUEWHEEL_URL, and then to loopback.
	URL string
	// Token defaults to DUEWHEEL_TOKEN.
	Token string
	// HTTPClient must have no timeout under 30 seconds, since a claim waits for work.
	HTTPClient *http.Client
	// Codec must be the same for the clients and the workers of a type.
	Codec Codec
}

// A Refusal is a server's final "no". Sending the same request again would not help.
type Refusal struct {
	// Code stays the same across releases, such as "not_found", "conflict" or "invalid_field".
	Code   string `json:"code"`
	Detail string `json:"detail"`
	Field  string `json:"field"`
}

func (r *Refusal) Error() string { return fmt.Sprintf("duewheel: %s (%s)", r.Detail, r.Code) }

// Is lets errors.Is match a refusal by its code, as in errors.Is(err, ErrNotFound).
func (r *Refusal) Is(target error) bool {
	other, ok := target.(*Refusal)
	return ok && other.Code == r.Code
}

// The refusals that depend on the stored job.
var (
	ErrNotFound = &Refusal{Code: "not_found", Detail: "there is no such job"}
	ErrConflict = &Refusal{Code: "conflict", Detail: "the job's state does not allow the command"}
)

type api struct {
	urls  []string
	token string
	http  *http.Client
	turn  atomic.Int64
}

func newAPI(config Config) *api {
	urls := strings.Split(cmp.Or(config.URL, os.Getenv("DUEWHEEL_URL"), "http://127.0.0.1:7420"), ",")
	for index, url := range urls {
		urls[index] = strings.TrimSuffix(strings.TrimSpace(url), "/")
	}
	token, _, _ := strings.Cut(cmp.Or(config.Token, os.Getenv("DUEWHEEL_TOKEN")), ",")
	return &api{urls: urls, token: strings.TrimSpace(token), http: cmp.Or(config.HTTPClient, http.DefaultClient)}
}

// call makes one request. After a failure that is no Refusal, the next call goes to the next server.
func (a *api) call(ctx context.Context, timeout time.Duration, method, path string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	turn := a.turn.Load()
	err := a.exchange(ctx, method, a.urls[int(turn)%len(a.urls)]+path, body, answer)
	if err != nil && !isRefusal(err) {
		a.turn.CompareAndSwap(turn, turn+1)
	}
	return err
}

func (a *api) exchange(ctx context.Context, method, url string, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" {
		// The error would quote the URL, which can have a password in it.
		return &Refusal{Code: "invalid_url", Detail: "the URL must look like http://10.0.0.5:7420"}
	}
	request.Header.Set("Content-Type", "application/json")
	if a.token != "" {
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	for name, value := range TraceOf(ctx) {
		request.Header.Set(name, value)
	}
	response, err := a.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// A claim's answer can take megabytes, which a buffer that grows by itself would copy many times.
	received := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), presizedBytesMax)+bytes.MinRead))
	if _, err = received.ReadFrom(response.Body); err != nil {
		return err
	}
	text := received.Bytes()
	if response.StatusCode == http.StatusOK {
		return json.Unmarshal(text, answer)
	}
	// A proxy's answer has no code, and another try may fare better.
	problem := &Refusal{}
	if json.Unmarshal(text, problem) == nil && response.StatusCode < 500 && problem.Code != "" {
		return problem
	}
	return fmt.Errorf("the server answered %s %s", response.Status, problem.Detail)
}

func isRefusal(err error) bool {
	var refusal *Refusal
	return errors.As(err, &refusal)
}

// decode keeps a number in an untyped value as a json.Number, where a float64 would round it.
func decode(text json.RawMessage, value any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(value)
}

// encode leaves <, > and & as they are, so that a payload does not grow.
func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}

// sleep returns false if the context ends first.
func sleep(ctx context.Context, delay time.Duration) bool {
	timer := time.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
