import { createHash } from 'node:crypto'
import { findCalendar } from '../../model/calendars'
import {
  COMMAND_FIELD_NAMES,
  COMMAND_FIELDS,
  type CommandDocument,
  givesWholeJob,
  mayOmitJobId,
  readCommand,
} from '../../model/command'
import { type LinkedJob, linksOfCommand, validLinksOf } from '../../model/cycles'
import { defineJob } from '../../model/definition'
import { TIME_KIND } from '../../model/field-kinds'
import { readJobId } from '../../model/field-readers'
import { namesKnownZone } from '../../model/rrule-checks'
import { JOB_FIELD_LIST } from '../../model/job-fields'
import { newJobId } from '../../model/job-id'
import { inField, invalidField, Rejection } from '../../model/rejection'
import { needsOf } from '../../model/settings-needs'
import type { Backoff } from '../../model/time/backoff'
import { namesMonths } from '../../model/time/months'
import { formatWithZone, parseTime, zoneWrittenIn } from '../../model/time/time'
import { encodeCommand } from '../../protocol/commands'
import { InvalidValue } from '../../support/invalid-value'
import { canonical, withRawMember } from '../../support/raw-json'
import { csvRows } from './csv-rows'
import { jsonLineRows, jsonValueRows } from './json-rows'
import type { Row } from './row'
import { type DateOrder, SpreadsheetDates } from './spreadsheet-times'
import { peek, refuseUndecoded } from './text'

const TIME_FIELDS = COMMAND_FIELD_NAMES.filter((name) => COMMAND_FIELDS[name]!.kind === TIME_KIND)
const START_LENGTH = 16 * 1024

export interface FileOptions {
  /** The type for rows that have no type. */
  type?: string
  /** The time zone for cron expressions and times that name no zone. */
  timezone?: string
  dateOrder?: DateOrder
}

export interface GoodRow {
  line: number
  jobId: string
  /** With its `job_id`, as `/batch` takes it. */
  command: string
  /** Whether the command replaces all that earlier rows have said about the job. */
  isWholeJob: boolean
  links: LinkedJob | null
}

/** A row's command, or the reason why the row is invalid. */
export type FileJob = GoodRow | { line: number; jobId?: string; links?: LinkedJob | null; problem: string }

/** Detects and reads JSON Lines, JSON or CSV. Throws only if the file as a whole cannot be read. */
export async function* readJobs(text: AsyncGenerator<string>, options: FileOptions): AsyncGenerator<FileJob> {
  const dates = new SpreadsheetDates(options.dateOrder)
  for await (const { line, read } of rowsOf(...(await peek(text, START_LENGTH)))) {
    let givenValues: CommandDocument['values'] = {}
    try {
      const given = read()
      givenValues = given.values
      const document = withDefaults(given, options, dates)
      const jobId = idOf(document)
      const command = withRawMember(encodeCommand(jobId, document), 'job_id', JSON.stringify(jobId))
      refuseHoursWithNoZone(jobId, document)
      const { values } = document
      yield { line, jobId, command, isWholeJob: givesWholeJob(values.op), links: linksOfCommand(jobId, values) }
    } catch (error) {
      if (!(error instanceof Rejection)) throw error
      const { job_id: givenId } = givenValues
      const jobId = typeof givenId === 'string' || typeof givenId === 'number' ? String(givenId) : undefined
      const links = jobId === undefined ? null : validLinksOf(jobId, givenValues)
      yield { line, jobId, links, problem: error.message.replace('give a timezone', 'give --timezone') }
    }
  }
}

/** A named calendar is left to the server, which knows it. */
function refuseHoursWithNoZone(jobId: string, document: CommandDocument): void {
  if (document.values.calendar == null) return
  const { ref, jobZone } = needsOf(jobId, readCommand(jobId, document))!.calendar!
  if (jobZone !== undefined) findCalendar(new Map(), ref)?.refuseIfZoneIsMissing(jobZone)
}

function rowsOf(start: string, text: AsyncIterable<string>): AsyncIterable<Row> {
  // A file in UTF-16 that has no byte order mark has a NUL beside each letter, and no row of it could be read.
  if (start.slice(0, 2).includes('\0')) refuseUndecoded(start)
  if (/^\s*(```|\/\/|#).*\n\s*[{[]/.test(start)) {
    throw new InvalidValue('its first line is a comment or a Markdown fence, which JSON cannot have: remove it')
  }
  if (/^\s*(\[\s*[{\]]|\{ *\n)/.test(start)) return jsonValueRows(text)
  return /^\s*(\{|$)/.test(start) ? jsonLineRows(text) : csvRows(start, text)
}

/** Also rewrites the times that have no zone of their own, so that a server reads them as the file means them. */
function withDefaults(
  { values, payload }: CommandDocument,
  { type, timezone }: FileOptions,
  dates: SpreadsheetDates,
): CommandDocument {
  const filled = { ...values }
  for (const field of ['job_id', 'key']) if (Number.isSafeInteger(values[field])) filled[field] = String(values[field])
  if (givesWholeJob(values.op)) filled.type ??= type
  const expression = values.cron ?? values.rrule
  const needsZone = typeof expression === 'string' || namesMonths(values.every) || values.calendar != null
  const hasZone = /TZ=/i.test(String(values.cron)) || namesKnownZone(String(values.rrule))
  if (needsZone && !hasZone) filled.timezone ??= timezone
  const zone = typeof values.timezone === 'string' ? values.timezone : timezone
  for (const field of TIME_FIELDS) {
    const written = values[field]
    if (typeof written !== 'string') continue
    filled[field] = inField(field, () => {
      const text = dates.normalize(written.trim())
      const time = parseTime(text, zone)
      if (zoneWrittenIn(text) !== null) return text
      // Days take the file's zone through their start. As a `timezone`, it would move jobs that were imported before.
      const bringsZone = field === 'start_at' && values.every != null && filled.timezone == null
      return formatWithZone(time, bringsZone ? (timezone ?? null) : null)
    })
  }
  return { values: filled, payload }
}

/** Ids that are in use were hashed with this name for the interval, and with no `delaysMs` in a backoff. */
function asFirstHashed([property, value]: [string, unknown]): [string, unknown] {
  if (property === 'every') return ['everyMs', value]
  if (property !== 'backoff') return [property, value]
  return [property, { ...(value as Backoff), delaysMs: (value as Backoff).delaysMs ?? undefined }]
}

/** A row with no id gets a hash of its content as its id, so that importing it again creates no second job. */
function idOf(document: CommandDocument): string {
  const { values } = document
  if (values.job_id != null) return readJobId(values.job_id)
  const { changes } = readCommand(newJobId(values.key, 'unnamed'), document)
  if (!mayOmitJobId(values.op)) throw invalidField('job_id', 'is required, except to create a job')
  // Only fields that are set are hashed, so that new fields in a later release do not change the ids.
  const definition = defineJob('', changes)
  const fields = JOB_FIELD_LIST.map(({ property }): [string, unknown] => [property, definition[property]])
  const identity = JSON.stringify([
    fields.filter(([, value]) => value !== null).map(asFirstHashed),
    changes.headers ?? [],
    canonical(changes.payload ?? 'null'),
  ])
  return newJobId(values.key, `import-${createHash('sha256').update(identity).digest('hex').slice(0, 32)}`)
}
