type Header = { name: string; value: string }

/** A W3C trace context. It travels with a job, but is no part of its definition. */
export interface Trace {
  traceparent: string
  tracestate: string | null
}

const TRACEPARENT = /^(?!ff)[\da-f]{2}-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}(?=$|-)/
const TRACESTATE = /^[ -~]{1,512}$/

/** A malformed context is dropped, as the W3C standard asks, and never causes a job to be rejected. */
export function readTrace(headerOf: (name: keyof Trace) => unknown): Trace | null {
  const parent = headerOf('traceparent')
  const [traceparent] = (typeof parent === 'string' && TRACEPARENT.exec(parent.trim())) || []
  if (!traceparent) return null
  const state = headerOf('tracestate')
  return { traceparent, tracestate: typeof state === 'string' && TRACESTATE.test(state) ? state : null }
}

export function traceHeaders(trace: Trace | null): Record<string, string> {
  if (!trace) return {}
  const { traceparent, tracestate } = trace
  return tracestate === null ? { traceparent } : { traceparent, tracestate }
}

/** Adds the trace's headers, unless `headers` already has a `traceparent`. */
export function withTrace(headers: Header[], trace: Trace | null): Header[] {
  if (!trace || headers.some(({ name }) => name === 'traceparent')) return headers
  return [...headers, ...Object.entries(traceHeaders(trace)).map(([name, value]) => ({ name, value }))]
}
