// Formats jobs for a terminal. Each function takes a job as the JSON text that a server sent.
import { recurs } from '../model/definition'
import { CHILD_STATES } from '../model/dependencies'
import { isFinished, type JobStatus } from '../model/events'
import {
  type AttemptView,
  type JobView,
  type KeyHoldView,
  missingCommandsText,
  NO_START_REASONS,
  type WaitingFor,
} from '../model/job-view'
import { PAUSE_SCOPES } from '../model/pause-scope'
import { overdueText } from '../model/overdue'
import { scheduleInWords, timedJobOf } from '../model/schedule-preview'
import { Cron } from '../model/time/cron'
import { cronInWords } from '../model/time/cron-words'
import { parseRuleText } from '../model/time/rrule/rrule'
import { formatDuration, roughDuration, SECOND_MS } from '../model/time/duration'
import { rawPayloadOf } from '../protocol/job-json'
import { parseExact, stringifyExact } from '../support/exact-json'
import { type Cell, printable, styled, table } from './output'

const STYLES = {
  RUNNING: 'cyan',
  QUEUED: 'yellow',
  SUCCEEDED: 'green',
  FAILED: 'red',
  CANCELLED: 'dim',
  PAUSED: 'magenta',
  PENDING: undefined,
} as const
const PAYLOAD_LENGTH_MAX = 500
const NOTE_LENGTH_MAX = 100

const statusCell = (status: JobStatus): Cell => ({ text: status, style: STYLES[status] })
export const cut = (text: string, lengthMax: number): string =>
  text.length > lengthMax ? `${text.slice(0, lengthMax).toWellFormed()}…` : text

/** Local time. The Swedish locale is used because it formats dates like ISO 8601. */
export function timeText(iso: string | null): string {
  return iso === null ? '' : new Date(iso).toLocaleString('sv-SE')
}

function timeAndDistance(iso: string | null): string {
  if (iso === null) return ''
  const aheadMs = Math.round((Date.parse(iso) - Date.now()) / SECOND_MS) * SECOND_MS
  const distance = roughDuration(Math.abs(aheadMs))
  return `${timeText(iso)} (${aheadMs === 0 ? 'now' : aheadMs > 0 ? `in ${distance}` : `${distance} ago`})`
}

export function holdText(held: KeyHoldView['held'], until: string | null, failedJobId?: string): string {
  const causes = {
    paused: 'it is paused',
    failed_run: `${failedJobId} has failed, and must be retried or dismissed`,
    hold_key: 'a worker asked it to wait',
    rate: 'it is at its rate',
    concurrency: 'it is at its concurrency',
    order: 'an earlier run has not ended',
  }
  return until === null ? causes[held] : `${causes[held]}, until ${timeAndDistance(until)}`
}

function waitText(wait: WaitingFor | null): string {
  if (wait?.reason === 'jobs') {
    const names = wait.jobs.map((jobId) =>
      wait.missing.includes(jobId) ? `${jobId} (not there yet, or its command was refused)` : jobId,
    )
    return `the jobs ${names.join(', ')}, since ${timeAndDistance(wait.since)}`
  }
  if (wait?.reason === 'pause') return `the end of a pause: ${PAUSE_SCOPES[wait.scope]}`
  if (wait?.reason === 'callback') return `a callback, until ${timeAndDistance(wait.until)}`
  if (wait?.reason === 'children') return `its children, since ${timeAndDistance(wait.since)}`
  if (wait?.reason === 'call') return `${missingCommandsText(wait)}, since ${timeAndDistance(wait.since)}`
  if (wait?.reason === 'calendar') {
    const name = wait.calendar === null ? 'its calendar' : `the calendar ${wait.calendar}`
    return wait.until === null
      ? `${name}, which is missing or never opens`
      : `${name}, until ${timeAndDistance(wait.until)}`
  }
  if (wait?.reason !== 'key') return wait ? 'its turn: workers are busy, or other runs go first' : ''
  return `the key ${wait.key}: ${holdText(wait.held, wait.until, wait.failed_run?.job_id)}`
}

function noStartText({ will_not_start: run }: JobView): string {
  return run ? `the run of ${timeText(run.scheduled_time)} ${NO_START_REASONS[run.code]}` : ''
}

function childrenText({ children, child_counts: counts }: JobView): string {
  if (!counts) return ''
  const states = CHILD_STATES.filter((state) => counts[state] > 0).map((state) => `${counts[state]} ${state}`)
  return [children === 'open' ? 'an open number expected' : `${children} expected`, ...states].join(', ')
}

/** Empty for a one-off job. */
function recurrenceText(job: JobView): string {
  const { job_id, cron, every, rrule, timezone, start_zone, dst } = job
  if (cron !== null) return cronInWords(Cron.parse(cron, timezone, null, job_id))
  if (rrule) return scheduleInWords(timedJobOf(job))
  // Only an interval on the wall clock has a `dst`.
  const zone = dst && (timezone ?? start_zone)
  return every ? `Every ${every}${zone ? ` (${zone})` : ''}` : ''
}

export function jobTable(jobs: readonly string[]): string {
  const rows = jobs.map((json) => {
    const { job_id, type, status, cron, every, rrule, next_run_at, attempts } = JSON.parse(json) as JobView
    return [
      job_id,
      type,
      statusCell(status),
      cron ?? (rrule ? parseRuleText(rrule).rule : every ? `every ${every}` : 'once'),
      timeAndDistance(next_run_at),
      String(attempts),
    ]
  })
  return table(rows, ['ID', 'TYPE', 'STATUS', 'SCHEDULE', 'NEXT RUN', 'ATTEMPTS'])
}

export function jobDetails(json: string): string {
  const job = parseExact(json) as JobView
  const { overdue, last_run: last } = job
  const facts: [string, Cell][] = [
    ['Job', job.job_id],
    ['Type', job.type],
    ['Status', statusCell(job.status)],
    ['Cause', job.end_code ?? ''],
    ['Waits for', waitText(job.waiting_for)],
    ['After', job.dependencies?.map(({ job_id, state }) => `${job_id} (${state.replace('_', ' ')})`).join(', ') ?? ''],
    ['Parent', job.parent ?? ''],
    ['Children', childrenText(job)],
    ['If one fails', job.if_failed === 'run' ? 'it runs anyway' : ''],
    ['Priority', job.priority === 'normal' ? '' : (job.priority ?? '')],
    [
      'Schedule',
      (job.cron ?? job.rrule)
        ? `${job.cron ?? parseRuleText(job.rrule!).rule}: ${recurrenceText(job)}`
        : recurrenceText(job) || `once, at ${timeText(job.next_scheduled_time ?? job.scheduled_time)}`,
    ],
    ['Starts', timeText(job.start_at)],
    ['Ends', timeText(job.end_at)],
    ['Runs', job.max_runs === null ? '' : `${job.runs} of ${job.max_runs}`],
    ['Policies', job.overlap === null ? '' : `overlap ${job.overlap}, misfire ${job.misfire}`],
    ['Spread', job.spread ?? ''],
    ['Calendar', typeof job.calendar === 'string' ? job.calendar : job.calendar ? JSON.stringify(job.calendar) : ''],
    ['Expires', job.expire_after ? `${job.expire_after} after its time` : ''],
    ['Alert', job.alert_after ? `if not done ${job.alert_after} after its time` : ''],
    ['Target', job.target?.topic ?? ''],
    [
      'Overdue',
      overdue
        ? `the run of ${timeText(overdue.scheduled_time)} ${overdueText(overdue.reason, job.waiting_for?.reason === 'pause' ? job.waiting_for.scope : null)}`
        : '',
    ],
    [
      'Last run',
      recurs(job) && last
        ? `${timeText(last.scheduled_time)}, ${last.outcome}${last.code ? ` (${last.code})` : ''}`
        : '',
    ],
    ['Will not start', noStartText(job)],
    ['Next run', timeAndDistance(job.next_run_at)],
    ['Attempts', `${job.attempts} of ${job.max_attempts}, each of up to ${job.timeout}`],
    ['Worker', job.owner ?? ''],
    ['Progress', String(job.progress ?? '')],
    ['Checkpoint', job.checkpoint == null ? '' : cut(stringifyExact(job.checkpoint)!, PAYLOAD_LENGTH_MAX)],
    ['Headers', Object.keys(job.headers).length > 0 ? JSON.stringify(job.headers) : ''],
    ['Payload', cut(rawPayloadOf(json), PAYLOAD_LENGTH_MAX)],
    ['Version', String(job.version)],
  ]
  const attempts = job.history.map(attemptRow)
  const details = table(facts.flatMap(([text, value]) => (value === '' ? [] : [[{ text, style: 'dim' }, value]])))
  if (attempts.length === 0) return details
  const history = table(attempts, ['RUN', 'ATTEMPT', 'STARTED', 'TOOK', 'OUTCOME', 'RESULT OR ERROR'])
  const lastStack = job.history.findLast(({ stack }) => stack)
  const texts = job.history.flatMap((attempt) => [
    ...linesOf('Log', attempt, attempt.logs ?? []),
    ...linesOf('Stack', attempt, attempt === lastStack ? attempt.stack!.split('\n') : []),
  ])
  return [details, history, ...texts].join('\n\n')
}

function attemptRow(view: AttemptView): string[] {
  const { scheduled_time, attempt, started_at, finished_at, outcome, error, result } = view
  const resultText = view.result_dropped
    ? '(the result was too large, or not JSON)'
    : result === null
      ? ''
      : stringifyExact(result)!
  return [
    timeText(scheduled_time),
    String(attempt),
    timeText(started_at),
    started_at && finished_at ? formatDuration(Math.max(Date.parse(finished_at) - Date.parse(started_at), 0)) : '',
    view.handed_back ? 'handed back' : (outcome ?? 'running'),
    cut(error ?? resultText, NOTE_LENGTH_MAX),
  ]
}

function linesOf(title: string, { attempt, scheduled_time }: AttemptView, lines: readonly string[]): string[] {
  const heading = styled('dim', `${title} of attempt ${attempt} of the run of ${timeText(scheduled_time)}`)
  return lines.length === 0 ? [] : [[heading, ...lines.map((line) => `  ${printable(line)}`)].join('\n')]
}

/** Says what a command has just done to a job, such as "Paused nightly". */
export function jobLine(verb: string, json: string): string {
  const job = JSON.parse(json) as JobView
  const hasRun = verb === 'Saved' && isFinished(job.status)
  let state = ''
  if (job.next_run_at) state = `: next run ${timeAndDistance(job.next_run_at)}`
  else if (job.will_not_start) state = `: ${noStartText(job)}`
  else if (hasRun) state = `: it has ${job.status} already, and runs again only with trigger`
  return [`${verb} ${job.job_id}${state}`, job.next_run_at && recurrenceText(job)].filter(Boolean).join('\n')
}
