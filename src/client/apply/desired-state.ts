// What a namespace should have, as `apply` is given it. Everything that can be checked without a server is checked here.
import { Calendar, type CalendarView, readCalendar, readCalendarName } from '../../model/calendar'
import { COMMAND_FIELD_NAMES, type CommandDocument, readCommand } from '../../model/command'
import { cycleRejection, findCycles } from '../../model/cycles'
import { type Content, contentOf, defineJob, type Definition } from '../../model/definition'
import { isObject, readFlag, readJobId, readType, refuseUnknown } from '../../model/field-readers'
import { JOB_FIELD_LIST } from '../../model/job-fields'
import { readKey } from '../../model/job-id'
import { DEFAULT_KEY_SETTINGS, KEY_SETTING_NAMES, type KeySettings, readKeySettings } from '../../model/key-settings'
import { invalidField, Rejection } from '../../model/rejection'
import {
  DEFAULT_TYPE_SETTINGS,
  pacesKeys,
  readTypeChanges,
  TYPE_SETTING_NAMES,
  type TypeSettings,
} from '../../model/type-settings'
import { encodeCommand } from '../../protocol/commands'
import { quote } from '../../support/invalid-value'

/** One job, type or calendar as it was written, with the protocol's field names. */
export interface Entry {
  /** Names the entry, or one of its fields, for an error message. Such as `line 12`. */
  placeOf: (field?: string) => string
  /** Throws a Rejection if the entry is malformed. */
  read: () => CommandDocument
}

export interface StateDocument {
  prefix: string | null
  types: [name: string, entry: Entry][]
  calendars: [name: string, entry: Entry][]
  jobs: Entry[]
}

export interface DesiredJob extends Pick<Entry, 'placeOf'> {
  id: string
  definition: Definition
  content: Content
  /** The upsert, with no `job_id`. */
  command: string
  /** Undefined leaves it as it is, so that a deploy does not undo an operator's pause. */
  paused: boolean | undefined
}

export interface DesiredType extends Pick<Entry, 'placeOf'> {
  settings: TypeSettings & { paused?: boolean }
  keys: Map<string, Partial<KeySettings>>
}

export interface DesiredState {
  prefix: string | null
  types: Map<string, DesiredType>
  calendars: Map<string, CalendarView>
  jobs: Map<string, DesiredJob>
}

const PROBLEMS_NAMED_MAX = 20

/** Collects what is wrong with many entries, so that one run names them all. */
export class Problems {
  private readonly lines: string[] = []

  /** Runs a check, and keeps any Rejection that it throws. */
  check({ placeOf }: Pick<Entry, 'placeOf'>, check: () => void): void {
    try {
      check()
    } catch (error) {
      if (!(error instanceof Rejection)) throw error
      this.lines.push(`${placeOf(error.field?.split('.')[0])}: ${error.message}`)
    }
  }

  throwIfAny(): void {
    if (this.lines.length > 0) throw new InvalidEntries(this.lines)
  }
}

/** Nothing was changed. */
export class InvalidEntries extends Rejection {
  constructor(readonly problems: readonly string[]) {
    super('invalid_field', problems.slice(0, PROBLEMS_NAMED_MAX).join('\n'))
  }
}

export function readDesiredState(document: StateDocument, now: number): DesiredState {
  const state: DesiredState = { prefix: document.prefix, types: new Map(), calendars: new Map(), jobs: new Map() }
  const problems = new Problems()
  for (const [name, entry] of document.types) {
    problems.check(entry, () => state.types.set(readType(name), readTypeEntry(entry)))
  }
  for (const [name, entry] of document.calendars) {
    problems.check(entry, () => {
      const view = readCalendar(entry.read().values)
      new Calendar(view).refuseIfNeverOpen(now)
      state.calendars.set(readCalendarName(name), view)
    })
  }
  for (const entry of document.jobs) {
    problems.check(entry, () => {
      const job = readJobEntry(entry)
      const first = state.jobs.get(job.id)
      if (first) throw invalidField('job_id', `${quote(job.id)} is used twice: see ${first.placeOf()}`)
      state.jobs.set(job.id, job)
    })
  }
  const linked = Array.from(state.jobs.values(), ({ id, definition }) => ({ jobId: id, ...definition }))
  for (const cycle of findCycles(linked)) {
    problems.check(state.jobs.get(cycle[0]!)!, () => {
      throw cycleRejection(cycle)
    })
  }
  problems.throwIfAny()
  return state
}

function readTypeEntry({ placeOf, read }: Entry): DesiredType {
  const { values } = read()
  refuseUnknown(values, ['paused', 'keys', ...TYPE_SETTING_NAMES])
  const settings = { ...DEFAULT_TYPE_SETTINGS, ...readTypeChanges(values, DEFAULT_TYPE_SETTINGS) }
  const keys = values.keys ?? {}
  if (!isObject(keys)) throw invalidField('keys', `expected a map from each key to its settings, got ${quote(keys)}`)
  if (values.keys != null && !pacesKeys(settings)) {
    throw invalidField('keys', 'needs a paced type: add paced: true', 'not_paced')
  }
  return {
    placeOf,
    settings: { ...settings, paused: readPaused(values.paused) },
    keys: new Map(
      Object.entries(keys).map(([key, own]) => [readKey(key), readKeyEntry(own, Boolean(settings.per_key?.ordered))]),
    ),
  }
}

function readKeyEntry(values: unknown, isOrdered: boolean): Partial<KeySettings> {
  if (!isObject(values)) throw invalidField('keys', `expected settings like {"rate":"5/s"}, got ${quote(values)}`)
  refuseUnknown(values, KEY_SETTING_NAMES, 'keys.')
  const settings = { ...DEFAULT_KEY_SETTINGS, ...readKeySettings(values) }
  if (isOrdered && (settings.concurrency ?? 1) > 1) {
    throw invalidField('keys.concurrency', 'must be 1, since the keys are ordered')
  }
  return { ...settings, paused: readPaused(values.paused) }
}

function readJobEntry({ placeOf, read }: Entry): DesiredJob {
  const {
    values: { paused, ...values },
    payload,
  } = read()
  for (const field of ['op', 'if_version', 'command_id', 'sent_with']) {
    if (values[field] != null) throw invalidField(field, 'has no meaning here: an entry says what a job should be')
  }
  refuseUnknown(values, COMMAND_FIELD_NAMES)
  // A key with nothing after it would otherwise make a job that runs at once.
  const schedules = JOB_FIELD_LIST.filter(({ isSchedule, name }) => isSchedule && values[name] !== undefined)
  if (schedules.length > 0 && schedules.every(({ name }) => values[name] === null)) {
    throw invalidField(schedules[0]!.name, 'is empty')
  }
  if (values.job_id == null) throw invalidField('job_id', 'is required, so that the job can be found again')
  const id = readJobId(values.job_id)
  const { changes } = readCommand(id, { values, payload })
  const definition = defineJob(id, changes)
  const command = encodeCommand(id, { values, payload }, Date.now())
  return { placeOf, id, definition, content: contentOf(definition, changes), command, paused: readPaused(paused) }
}

function readPaused(value: unknown): boolean | undefined {
  return value == null ? undefined : readFlag('paused', value)
}
