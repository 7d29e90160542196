import { createHmac } from 'node:crypto'
import { once } from 'node:events'
import { request as httpRequest, type IncomingMessage } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { finished } from 'node:stream/promises'
import { DAY_MS, SECOND_MS } from '../../model/time/duration'
import { traceHeaders } from '../../support/telemetry/trace-context'
import { onwardTrace } from '../../support/telemetry/tracing'
import { type Handler, type JobAttempt, PermanentError, RetryAfterError } from './handler'
import { collect, resultOf } from './output'

const TOO_MANY_REQUESTS = 429
/** The client errors that say "not now" rather than "no". */
const PASSING_STATUSES = [408, 425, TOO_MANY_REQUESTS]
const RETRY_AFTER_MAX_MS = DAY_MS
const ERROR_TEXT_LENGTH = 500
const BASE64_SECRET_PREFIX = 'whsec_'

/** Posts each attempt's payload to one URL. No error names that URL, since it may hold a secret. */
export function webhookHandler(url: string, secret: string | undefined): Handler {
  const send = url.startsWith('https:') ? httpsRequest : httpRequest
  const key = secret?.startsWith(BASE64_SECRET_PREFIX)
    ? Buffer.from(secret.slice(BASE64_SECRET_PREFIX.length), 'base64')
    : secret

  return async (job) => {
    const request = send(url, { method: 'POST', headers: headersOf(job, key), signal: job.signal })
    // An error after the answer has begun reaches the answer too.
    request.on('error', () => undefined).end(job.rawPayload)
    const [response] = (await once(request, 'response')) as [IncomingMessage]
    const body = collect(response)
    await finished(response)
    const failure = failureOf(response, body())
    if (failure) throw failure
    return resultOf(body())
  }
}

/** The `webhook-…` ones are those of Standard Webhooks, for which most languages have a verifier. */
function headersOf(job: JobAttempt, key: string | Buffer | undefined): Record<string, string> {
  const runKey = headerText(job.runKey)
  // The standard allows no dot in an id, since dots separate the parts that are signed.
  const id = runKey.replaceAll('.', '%2E')
  const timestamp = String(Math.floor(Date.now() / SECOND_MS))
  const signature = key && createHmac('sha256', key).update(`${id}.${timestamp}.${job.rawPayload}`).digest('base64')
  return {
    'content-type': 'application/json',
    'user-agent': 'duewheel',
    'idempotency-key': runKey,
    'duewheel-job-id': headerText(job.jobId),
    'duewheel-type': job.type,
    'duewheel-attempt': String(job.attempt),
    'duewheel-scheduled-time': job.scheduledTime.toISOString(),
    ...traceHeaders(onwardTrace(job)),
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    ...(signature && { 'webhook-signature': `v1,${signature}` }),
  }
}

/** Percent-encodes whatever a header cannot carry, and `%`. */
function headerText(text: string): string {
  return text.replace(/[^!-$&-~]/gu, encodeURIComponent)
}

function failureOf({ statusCode: status = 0, headers }: IncomingMessage, body: string | null): Error | null {
  if (status >= 200 && status < 300) return null
  const detail = status >= 300 && status < 400 ? 'redirects are not followed' : body?.slice(0, ERROR_TEXT_LENGTH)
  const message = [`the webhook answered ${status}`, detail].filter(Boolean).join(': ')
  if (status >= 400 && status < 500 && !PASSING_STATUSES.includes(status)) return new PermanentError(message)
  const delayMs = retryAfterMs(headers['retry-after'] ?? '')
  return new RetryAfterError(message, Number.isNaN(delayMs) ? null : `${delayMs}ms`, {
    holdKey: status === TOO_MANY_REQUESTS,
  })
}

/** From seconds or an HTTP date. NaN if it is neither. */
function retryAfterMs(text: string): number {
  const time = text.endsWith(' GMT') ? Date.parse(text) : NaN
  const delayMs = /^\d+$/.test(text) ? Number(text) * SECOND_MS : time - Date.now()
  return Math.min(Math.max(delayMs, 0), RETRY_AFTER_MAX_MS)
}
