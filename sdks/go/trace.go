package duewheel

import "context"

type traceKey struct{}

// WithTrace makes the commands that are sent with the returned context carry the W3C headers "traceparent" and
// "tracestate" from headers. An OpenTelemetry propagation.MapCarrier will do.
func WithTrace(ctx context.Context, headers map[string]string) context.Context {
	if headers["traceparent"] == "" {
		return ctx
	}
	trace := map[string]string{"traceparent": headers["traceparent"]}
	if state := headers["tracestate"]; state != "" {
		trace["tracestate"] = state
	}
	return context.WithValue(ctx, traceKey{}, trace)
}

// TraceOf returns those headers, or nil. A handler's context has the trace of the command that made its job.
func TraceOf(ctx context.Context) map[string]string {
	trace, _ := ctx.Value(traceKey{}).(map[string]string)
	return trace
}
