import { CommandDocument } from '../../model/command'
import { refuseUnknown } from '../../model/field-readers'
import { CalendarOptions, calendarToWire } from '../calendars'
import { documentOf } from '../check-command'
import { NewJob } from '../job-input'
import { JobTypes } from '../job-types'
import { KeySettings, TypeChanges, typeSettingsToWire } from '../type-settings'
import { Entry, StateDocument } from './desired-state'

/** What a namespace should have. It is the file of `duewheel apply`, in the library's spelling. */
export interface NamespaceState<Jobs = JobTypes> {
  /** What the ids of these jobs begin with. Only `prune` needs it. */
  prefix?: string
  /** A setting that is left out returns to its default, except `paused`. */
  types?: Record<string, TypeChanges & { keys?: Record<string, Partial<KeySettings>> }>
  calendars?: Record<string, CalendarOptions>
  jobs?: readonly (NewJob<Jobs> & { jobId: string; paused?: boolean })[]
}

export function documentOfState(state: NamespaceState): StateDocument {
  refuseUnknown(state, ['prefix', 'types', 'calendars', 'jobs'])
  const entryOf = (place: string, read: () => CommandDocument): Entry => ({ placeOf: () => place, read })
  const named = <Value>(
    section: string,
    entries: Record<string, Value>,
    toWire: (value: Value) => object,
  ): [string, Entry][] =>
    Object.entries(entries).map(([name, value]) => [
      name,
      entryOf(`${section}.${name}`, () => ({ values: { ...toWire(value) }, payload: undefined })),
    ])
  return {
    prefix: state.prefix ?? null,
    types: named('types', state.types ?? {}, typeSettingsToWire),
    calendars: named('calendars', state.calendars ?? {}, calendarToWire),
    jobs: (state.jobs ?? []).map(({ paused, ...job }, index) =>
      entryOf(`jobs[${index}]`, () => {
        const { values, payload } = documentOf(job).document
        return { values: { ...values, job_id: job.jobId, paused }, payload }
      }),
    ),
  }
}
