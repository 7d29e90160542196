import type { JobStatus } from '../model/events'
import type { JobView } from '../model/job-view'
import { rawPayloadOf } from '../protocol/job-json'
import { formatDuration, SECOND_MS } from '../schedule/duration'
import { cronInWords } from './cron-words'
import { type Cell, table } from './output'

// Jobs, for people. Each is given as the JSON that a server sent.

const STYLES = {
  RUNNING: 'cyan',
  QUEUED: 'yellow',
  SUCCEEDED: 'green',
  FAILED: 'red',
  CANCELLED: 'dim',
  PENDING: undefined,
} as const
const PAYLOAD_LENGTH_MAX = 500
const NOTE_LENGTH_MAX = 100

const statusCell = (status: JobStatus): Cell => ({ text: status, style: STYLES[status] })
const cut = (text: string, lengthMax: number): string =>
  text.length > lengthMax ? `${text.slice(0, lengthMax).toWellFormed()}…` : text

/** In local time, which Swedish spells as ISO 8601 does. */
function timeText(iso: string | null): string {
  return iso === null ? '' : new Date(iso).toLocaleString('sv-SE')
}

function timeAndDistance(iso: string | null): string {
  if (iso === null) return ''
  const aheadMs = Math.round((Date.parse(iso) - Date.now()) / SECOND_MS) * SECOND_MS
  const distance = formatDuration(Math.abs(aheadMs))
    .match(/\d+\D+/g)!
    .slice(0, 2)
    .join('')
  return `${timeText(iso)} (${aheadMs === 0 ? 'now' : aheadMs > 0 ? `in ${distance}` : `${distance} ago`})`
}

export function jobTable(jobs: readonly string[]): string {
  const rows = jobs.map((json) => {
    const { job_id, type, status, cron, next_run_at, attempts } = JSON.parse(json) as JobView
    return [job_id, type, statusCell(status), cron ?? 'once', timeAndDistance(next_run_at), String(attempts)]
  })
  return table(rows, ['ID', 'TYPE', 'STATUS', 'SCHEDULE', 'NEXT RUN', 'ATTEMPTS'])
}

export function jobDetails(json: string): string {
  const job = JSON.parse(json) as JobView
  const facts: [string, Cell][] = [
    ['Job', job.job_id],
    ['Type', job.type],
    ['Status', statusCell(job.status)],
    [
      'Schedule',
      job.cron
        ? `${job.cron}: ${cronInWords(job.cron, job.timezone ?? 'UTC')}`
        : `once, at ${timeText(job.scheduled_time)}`,
    ],
    ['Next run', timeAndDistance(job.next_run_at)],
    ['Attempts', `${job.attempts} of ${job.max_attempts}, each of up to ${job.timeout}`],
    ['Worker', job.owner ?? ''],
    ['Progress', String(job.progress ?? '')],
    ['Headers', Object.keys(job.headers).length > 0 ? JSON.stringify(job.headers) : ''],
    ['Payload', cut(rawPayloadOf(json), PAYLOAD_LENGTH_MAX)],
    ['Version', String(job.version)],
  ]
  const attempts = job.history.map(({ scheduled_time, attempt, started_at, finished_at, outcome, error, result }) => [
    timeText(scheduled_time),
    String(attempt),
    timeText(started_at),
    started_at && finished_at ? formatDuration(Math.max(Date.parse(finished_at) - Date.parse(started_at), 0)) : '',
    outcome ?? 'running',
    cut(error ?? (result === null ? '' : JSON.stringify(result)), NOTE_LENGTH_MAX),
  ])
  const details = table(facts.flatMap(([text, value]) => (value === '' ? [] : [[{ text, style: 'dim' }, value]])))
  return attempts.length === 0
    ? details
    : `${details}\n\n${table(attempts, ['RUN', 'ATTEMPT', 'STARTED', 'TOOK', 'OUTCOME', 'RESULT OR ERROR'])}`
}

/** What has just become of a job. */
export function jobLine(verb: string, json: string): string {
  const { job_id, status, cron, timezone, next_run_at } = JSON.parse(json) as JobView
  const state = next_run_at === null ? `it is ${status}` : `next run ${timeAndDistance(next_run_at)}`
  return `${verb} ${job_id}: ${state}${cron && next_run_at ? `\n${cronInWords(cron, timezone ?? 'UTC')}` : ''}`
}
