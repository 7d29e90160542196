import type { Execution, Report } from '../model/events'

// Short cuts for the JSON records that every job has, exactly as duewheel's own servers and workers write them. One
// regular expression reads and checks such a record in a third of the time that JSON.parse and the checks take. Any
// other record, or one with a name that needs escaping, returns null here and takes the general path in records.ts.

/** Printable ASCII, except the quote and the backslash. No field's limit is lower. */
const TEXT = String.raw`"([ !#-\[\]-~]{1,100})"`
/** Under 2^48. */
const COUNT = String.raw`(0|[1-9]\d{0,13})`
const ATTEMPT = String.raw`([1-9]\d{0,8})`
/** A JSON string, with its quotes. Its escapes cannot spell a character that logs must not have. */
const LOGS = String.raw`("(?:[ !#-\[\]-\uffff]|\\["\\nrt])+")`

const REPORT = new RegExp(
  `^{"event":"attempt\\.(?:started|succeeded)","job_id":${TEXT},"type":${TEXT},"at":${COUNT},"scheduled_time":${COUNT},` +
    `"attempt":${ATTEMPT},"token":${TEXT},"owner":${TEXT},` +
    `(?:"lease_ms":${COUNT}|"started_at":${COUNT},"duration_ms":${COUNT})(?:,"logs":${LOGS})?}$`,
)
/** Too few for logs that would have to be cut. */
const REPORT_BYTES_MAX = 2000

const EXECUTION_HEAD = new RegExp(
  `^{"job_id":${TEXT},"type":${TEXT},"scheduled_time":${COUNT},"attempt":${ATTEMPT},"max_attempts":${COUNT},` +
    `"timeout_ms":${COUNT},"token":${TEXT}(?:,"not_before":${COUNT})?$`,
)

/** A start, or a success with no result. */
export function readUsualReport(value: Buffer | null): Report | null {
  const match = value && value.length <= REPORT_BYTES_MAX && REPORT.exec(value.toString())
  if (!match) return null
  return {
    event: match[0].startsWith('{"event":"attempt.started"') ? 'attempt.started' : 'attempt.succeeded',
    job_id: match[1]!,
    type: match[2],
    at: Number(match[3]),
    scheduled_time: Number(match[4]),
    attempt: Number(match[5]),
    token: match[6]!,
    owner: match[7],
    lease_ms: numberIfGiven(match[8]),
    started_at: numberIfGiven(match[9]),
    duration_ms: numberIfGiven(match[10]),
    logs: match[11] && (JSON.parse(match[11]) as string),
  }
}

/** `head` is the record up to the comma before its payload. */
export function readUsualExecution(head: string, payload: Buffer): Execution | null {
  const match = EXECUTION_HEAD.exec(head)
  if (!match) return null
  return {
    job_id: match[1]!,
    type: match[2]!,
    scheduled_time: Number(match[3]),
    attempt: Number(match[4]),
    max_attempts: Number(match[5]),
    timeout_ms: Number(match[6]),
    token: match[7]!,
    not_before: numberIfGiven(match[8]),
    payload,
  }
}

function numberIfGiven(digits: string | undefined): number | undefined {
  return digits === undefined ? undefined : Number(digits)
}
