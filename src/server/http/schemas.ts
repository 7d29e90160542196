import { JOB_STATUSES } from '../../model/events'
import { FINDING_CODES } from '../../model/overview'
import { COUNT_NAMES, FLOW_NAMES } from '../../model/stats'
import { readPackageJson } from '../../support/package-files'

// JSON Schemas of what routes take and give. They describe; the model checks, since its errors name the cause.

export type JsonSchema = Record<string, unknown>

export const ref = (name: string): JsonSchema => ({ $ref: `#/components/schemas/${name}` })
export const listOf = (items: JsonSchema): JsonSchema => ({ type: 'array', items })
export const text = { type: 'string' }
const count = { type: 'integer', minimum: 0 }
const flag = { type: 'boolean' }
const time = { type: 'string', format: 'date-time' }
const orNull = (schema: JsonSchema): JsonSchema => ({ ...schema, type: [schema.type, 'null'] })
const said = (description: string, schema: JsonSchema = {}): JsonSchema => ({ ...schema, description })

/** More fields may be added to any object. */
export function objectOf(always: Record<string, JsonSchema>, sometimes: Record<string, JsonSchema> = {}): JsonSchema {
  return { type: 'object', required: Object.keys(always), properties: { ...always, ...sometimes } }
}

function shipped(name: string): JsonSchema {
  return { ...(readPackageJson(`schemas/${name}.schema.json`) as JsonSchema), $schema: undefined }
}

function eventSchema(): JsonSchema {
  const event = shipped('status-event')
  const properties = {
    ...(event.properties as object),
    at: time,
    scheduled_time: time,
    next_run_at: time,
    started_at: time,
  }
  return { ...event, description: 'A status event.', properties: { ...properties, token: undefined } }
}

const COUNTS = Object.fromEntries(COUNT_NAMES.map((name) => [name, count]))
const FLOW = Object.fromEntries(FLOW_NAMES.map((name) => [name, count]))
const restored = said('From 0 to 1, while the changelog is read.', orNull({ type: 'number' }))
const TYPE_SETTINGS = {
  paused: flag,
  rate: said('Of attempt starts, such as 100/s.', orNull(text)),
  concurrency: orNull(count),
}
const PROBLEM_DETAILS = { code: said('Stays the same across releases.', text), detail: text }

export function components(): Record<string, JsonSchema> {
  return {
    Command: { ...shipped('command'), description: 'A job, or a change to one.' },
    Event: eventSchema(),
    Job: objectOf({
      job_id: text,
      type: text,
      status: { type: 'string', enum: JOB_STATUSES },
      payload: said('As it was sent.'),
      run_at: orNull(time),
      delay: orNull(text),
      cron: orNull(text),
      every: orNull(text),
      timezone: orNull(text),
      start_at: orNull(time),
      end_at: orNull(time),
      max_runs: orNull(count),
      misfire: orNull(text),
      overlap: orNull(text),
      dst: orNull(objectOf({ gap: text, repeat: text })),
      spread: orNull(text),
      target: orNull(objectOf({ topic: text, key: orNull(text), key_encoding: text, encoding: text })),
      runs: said('How many have come due, as max_runs counts them.', count),
      max_attempts: count,
      backoff: objectOf({ initial: text, factor: { type: 'number' }, max: text, jitter: { type: 'number' } }),
      timeout: text,
      headers: { type: 'object', additionalProperties: text },
      scheduled_time: said('Of the latest open run, or else the coming one, or else the last.', orNull(time)),
      next_run_at: said('When the next attempt or run is due.', orNull(time)),
      attempts: said('How many the latest run has been given.', count),
      lock_until: said("When the running attempt's lease ends.", orNull(time)),
      owner: said('The worker that runs it.', orNull(text)),
      progress: orNull({ type: 'number' }),
      version: count,
      created_at: time,
      history: said('The attempts of the latest runs, oldest first.', listOf(ref('Attempt'))),
    }),
    Attempt: objectOf({
      scheduled_time: time,
      attempt: count,
      owner: orNull(text),
      started_at: orNull(time),
      finished_at: orNull(time),
      outcome: said('succeeded, failed, timed_out, lost, snoozed or cancelled; null while it runs.', orNull(text)),
      error: orNull(text),
      result: said('What the handler returned.'),
    }),
    Page: objectOf({ jobs: listOf(ref('Job')), cursor: said('Null on the last page.', orNull(text)) }),
    BatchResult: objectOf(
      {
        job_id: orNull(text),
        outcome: { type: 'string', enum: ['created', 'changed', 'unchanged', 'accepted', 'rejected', 'unavailable'] },
      },
      { version: count, ...PROBLEM_DETAILS, field: text },
    ),
    FailedRuns: objectOf({
      runs: listOf(
        objectOf({
          job_id: text,
          type: text,
          scheduled_time: time,
          attempts: count,
          failed_at: time,
          code: text,
          error: text,
        }),
      ),
      cursor: said('Null on the last page.', orNull(text)),
    }),
    FailureGroups: objectOf({
      matched: count,
      exact: said('False if there were too many to count them all.', flag),
      groups: listOf(objectOf({ type: text, pattern: text, count, first_failed_at: time, last_failed_at: time })),
    }),
    Schedule: objectOf({ words: text, times: listOf(time) }),
    Workers: objectOf({
      type: text,
      workers: listOf(objectOf({ client_id: text, host: text })),
      lag: said('In offsets.', count),
      waiting_since: said('When the oldest execution that no worker has taken was dispatched.', orNull(time)),
    }),
    Status: objectOf({
      ok: said('There is no finding of the severity error.', flag),
      namespace: text,
      findings: listOf(
        objectOf(
          {
            severity: { type: 'string', enum: ['error', 'warning'] },
            code: { ...text, examples: FINDING_CODES },
            message: text,
            advice: text,
          },
          { type: text },
        ),
      ),
    }),
    Matched: objectOf(
      { matched: count, exact: said('False if there were too many to count them all.', flag) },
      { id: text },
    ),
    Redrive: objectOf({ id: text, retried: count, done: flag }),
    Type: objectOf({ type: text, ...TYPE_SETTINGS }, { counts: objectOf(COUNTS) }),
    TypeChanges: objectOf({}, TYPE_SETTINGS),
    Forecast: objectOf({
      from: time,
      to: time,
      step: text,
      intervals: listOf(objectOf({ from: time, runs: count, types: { type: 'object', additionalProperties: count } })),
    }),
    Stats: objectOf({
      counts: objectOf(COUNTS),
      types: listOf(objectOf({ type: text, ...COUNTS, recent: said('In the last minute.', objectOf(FLOW)) })),
      lateness: objectOf({
        window_ms: count,
        dispatched: count,
        p50_ms: orNull(count),
        p99_ms: orNull(count),
        max_ms: orNull(count),
      }),
      throughput: objectOf({ step_ms: count, steps: listOf(objectOf({ from: time, ...FLOW })) }),
    }),
    Cluster: objectOf({
      namespace: text,
      encoding: { type: 'string', enum: ['json', 'avro'] },
      watermark: said('Everything due before this has been dispatched.', orNull(time)),
      servers: listOf(
        objectOf({ url: text, reachable: flag, version: orNull(text), clock_skew_ms: orNull({ type: 'integer' }) }),
      ),
      shards: listOf(
        objectOf({
          shard: count,
          owner: orNull(text),
          serving: flag,
          restored,
          command_lag: said('In offsets.', orNull(count)),
          watermark: orNull(time),
          standbys: listOf(objectOf({ url: text, warm: flag, restored })),
        }),
      ),
    }),
    Problem: objectOf({ type: text, title: text, status: count, ...PROBLEM_DETAILS }, { field: text, job_id: text }),
  }
}
