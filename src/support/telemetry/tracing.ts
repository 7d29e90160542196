import { types } from 'node:util'
import {
  context,
  createTraceState,
  type ProxyTracerProvider,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
  type Tracer,
} from '@opentelemetry/api'
import { messageOf } from '../logger'
import { readTrace, type Trace } from './trace-context'

interface TracedAttempt {
  jobId: string
  type: string
  runKey: string
  attempt: number
  headers: Readonly<Record<string, string>>
}

/**
 * Undefined until the program has registered an OpenTelemetry SDK. This check is cheaper than creating a no-op span.
 */
function sdkTracer(): Tracer | undefined {
  return (trace.getTracerProvider() as ProxyTracerProvider).getDelegateTracer('duewheel')
}

/** The span that the caller is in. */
export function activeTrace(): Trace | null {
  const active = trace.getActiveSpan()?.spanContext()
  if (!active) return null
  const { traceId, spanId, traceFlags, traceState } = active
  const traceparent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`
  return readTrace((name) => (name === 'traceparent' ? traceparent : traceState?.serialize()))
}

/**
 * The trace context for a handler to propagate: the handler's span, or without an SDK the span of the job's command.
 */
export function onwardTrace({ headers }: TracedAttempt): Trace | null {
  return activeTrace() ?? readTrace((name) => headers[name])
}

/** Runs a handler in a span whose parent is the span of the job's command. */
export function inSpan<Attempt extends TracedAttempt>(job: Attempt, handler: (job: Attempt) => unknown): unknown {
  const tracer = sdkTracer()
  if (!tracer) return handler(job)
  const given = readTrace((name) => job.headers[name])
  const [, traceId = '', spanId = '', flags = ''] = given?.traceparent.split('-') ?? []
  const traceState = createTraceState(given?.tracestate ?? undefined)
  const parent = given
    ? trace.setSpanContext(ROOT_CONTEXT, {
        traceId,
        spanId,
        traceFlags: parseInt(flags, 16),
        traceState,
        isRemote: true,
      })
    : ROOT_CONTEXT
  const attributes = {
    // OpenTelemetry's messaging conventions. A job's type is its queue.
    'messaging.system': 'duewheel',
    'messaging.operation.name': 'process',
    'messaging.operation.type': 'process',
    'messaging.destination.name': job.type,
    'messaging.message.id': job.runKey,
    'duewheel.job_id': job.jobId,
    'duewheel.type': job.type,
    'duewheel.run_key': job.runKey,
    'duewheel.attempt': job.attempt,
  }
  const span = tracer.startSpan(`process ${job.type}`, { kind: SpanKind.CONSUMER, attributes }, parent)
  return context.with(trace.setSpan(parent, span), () => endAfter(span, () => handler(job)))
}

async function endAfter(span: Span, work: () => unknown): Promise<unknown> {
  try {
    const result = await work()
    // An Error that a handler returns fails the attempt too.
    if (isError(result)) markFailed(span, result)
    return result
  } catch (error) {
    markFailed(span, error)
    throw error
  } finally {
    span.end()
  }
}

function markFailed(span: Span, error: unknown): void {
  span.recordException(isError(error) ? error : messageOf(error))
  span.setAttribute('error.type', errorTypeOf(error))
  span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) })
}

/** The error's class, or the conventions' name for a value that has none. */
function errorTypeOf(error: unknown): string {
  if (!isError(error)) return '_OTHER'
  return error.name === 'Error' ? error.constructor.name : error.name
}

function isError(value: unknown): value is Error {
  return types.isNativeError(value) || value instanceof Error
}
