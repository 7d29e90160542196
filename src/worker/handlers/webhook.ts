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
/** The only final answer in Standard Webhooks. A 400, 401 or 404 may come from a deployment or a secret's rotation. */
const GONE = 410
const RETRY_AFTER_MAX_MS = DAY_MS
const ERROR_TEXT_LENGTH = 500
const BASE64_SECRET_PREFIX = 'whsec_'
/** A secret that is plain text may have commas and spaces of its own. */
const SECRET_SEPARATOR = /[\s,]+(?=whsec_)/

/**
 * Posts each attempt's payload to one URL. No error names that URL, since it may hold a secret. Each of `secrets` signs
 * the call, so that the receiver can change from one to the next at any time.
 */
export function webhookHandler(url: string, secrets: string | undefined): Handler {
  const send = url.startsWith('https:') ? httpsRequest : httpRequest
  const keys = secrets ? secrets.split(SECRET_SEPARATOR).map(keyOf) : []

  return async (job) => {
    const request = send(url, { method: 'POST', headers: headersOf(job, keys), signal: job.signal })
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

function keyOf(secret: string): Buffer {
  const isBase64 = secret.startsWith(BASE64_SECRET_PREFIX)
  return isBase64 ? Buffer.from(secret.slice(BASE64_SECRET_PREFIX.length), 'base64') : Buffer.from(secret)
}

/** The `webhook-…` ones are those of Standard Webhooks, for which most languages have a verifier. */
function headersOf(job: JobAttempt, keys: Buffer[]): Record<string, string> {
  const runKey = headerText(job.runKey)
  // The standard allows no dot in an id, since dots separate the parts that are signed.
  const id = runKey.replaceAll('.', '%2E')
  const timestamp = String(Math.floor(Date.now() / SECOND_MS))
  const content = `${id}.${timestamp}.${job.rawPayload}`
  const signatures = keys.map((key) => `v1,${createHmac('sha256', key).update(content).digest('base64')}`)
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
    ...(keys.length > 0 && { 'webhook-signature': signatures.join(' ') }),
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
  if (status === GONE) return new PermanentError(message)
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
