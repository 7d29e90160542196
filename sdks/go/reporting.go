package duewheel

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

// These keep a request under what a server takes. The server's own limits on a report are lower.
const (
	batchCountMax  = 5000
	batchBytes     = 2 << 20
	reportBytesMax = 3 << 19
	resultBytesMax = 1 << 17
)

// An outbox has the reports that no server has taken yet, in their order.
type outbox struct {
	mutex    sync.Mutex
	reports  [][]byte
	isClosed bool
	changed  chan struct{}
}

func newOutbox() *outbox { return &outbox{changed: make(chan struct{}, 1)} }

func (o *outbox) add(about report) {
	text, _ := encode(about)
	if len(text) > reportBytesMax {
		about.Event, about.Code, about.Retry = "attempt.failed", "invalid_follow_up", new(bool)
		about.Error, about.Result, about.FollowUps = fmt.Sprintf("the follow-ups take %d bytes", len(text)), nil, nil
		text, _ = encode(about)
	}
	o.change(func() { o.reports = append(o.reports, text) })
}

func (o *outbox) close() { o.change(func() { o.isClosed = true }) }

func (o *outbox) change(apply func()) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	apply()
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

func (o *outbox) take() (batch [][]byte, isClosed bool) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	count := 0
	for size := 0; count < min(len(o.reports), batchCountMax) && size < batchBytes; count++ {
		size += len(o.reports[count])
	}
	batch, o.reports = o.reports[:count], o.reports[count:]
	return batch, o.isClosed
}

// reportAll returns once the outbox is closed and empty. It adds no heartbeats while a batch is held up, so none pile up.
func (r *runner) reportAll(ctx context.Context) {
	outage := outageLog{logger: r.logger, subject: "reporting"}
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for checkedAt := time.Now(); ; {
		if time.Since(checkedAt) >= checkInterval/2 {
			checkedAt = time.Now()
			r.checkRunning()
		}
		batch, isClosed := r.outbox.take()
		if len(batch) == 0 {
			if isClosed {
				return
			}
			select {
			case <-r.outbox.changed:
			case <-ticker.C:
			}
			continue
		}
		body := fmt.Appendf(nil, `{"reports":[%s]}`, bytes.Join(batch, []byte(",")))
		var answer struct{ Abort []string }
		for outage.note(r.api.call(ctx, answerTimeout, http.MethodPost, r.path+"/reports", body, &answer)) {
			if !sleep(ctx, retryDelay) {
				return
			}
		}
		for _, token := range answer.Abort {
			r.abort(token)
		}
	}
}

func (r *runner) abort(token string) {
	r.mutex.Lock()
	e := r.running[token]
	r.mutex.Unlock()
	if e != nil {
		r.end(e, nil, ErrCancelled)
	}
}

// checkRunning times out the handlers that ignore their contexts, and adds the heartbeats that are due.
func (r *runner) checkRunning() {
	for _, e := range r.all() {
		if r.endIfTimedOut(e) {
			continue
		}
		progress, hasNews := e.news()
		e.hasUnsentNews = e.hasUnsentNews || hasNews
		quiet := time.Since(e.beatenAt)
		if quiet < time.Duration(e.LeaseMs)*time.Millisecond/5 && (!e.hasUnsentNews || quiet < time.Second) {
			continue
		}
		heartbeat := report{Event: "attempt.heartbeat", Progress: progress}
		if e.hasUnsentNews {
			heartbeat.Logs = e.Logs()
		}
		e.beatenAt, e.hasUnsentNews = time.Now(), false
		r.mutex.Lock()
		if r.running[e.Token] == e {
			r.add(e, heartbeat)
		}
		r.mutex.Unlock()
	}
}

// An outageLog logs a failure that can last when it begins and when it ends, and not at every try.
type outageLog struct {
	logger    *slog.Logger
	subject   string
	isFailing bool
}

// note returns whether there is an error.
func (o *outageLog) note(err error) bool {
	if err != nil && !o.isFailing {
		o.logger.Warn("duewheel: "+o.subject+" is held up, and will keep trying", "error", err)
	} else if err == nil && o.isFailing {
		o.logger.Info("duewheel: " + o.subject + " works again")
	}
	o.isFailing = err != nil
	return o.isFailing
}
