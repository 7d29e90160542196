// Reads what `apply` needs to know of a namespace.
import { type CalendarView, withoutName } from '../../model/calendar'
import { UNFINISHED_STATUSES } from '../../model/events'
import type { JobView } from '../../model/job-view'
import type { KeySettings } from '../../model/key-settings'
import { settingsOfView } from '../../model/live-config'
import type { ClusterView, TypeView } from '../../model/overview'
import { parseDuration } from '../../model/time/duration'
import { DEFAULT_TYPE_SETTINGS, endsPacing, type TypeSettings } from '../../model/type-settings'
import { rawPayloadOf } from '../../protocol/job-json'
import { listCalendarViews } from '../calendars'
import { callJson, fetchJob, fetchKeySettings, jobPages, type Servers } from '../servers'
import type { DesiredState } from './desired-state'

/** Reads that are under way together share a step of their shard. */
const READS_AT_ONCE = 50

export interface CurrentState {
  retentionMs: number
  types: Map<string, Omit<TypeView, 'counts'>>
  /** By type, and then by key. Only for the types whose keys the desired state names, or whose pacing it ends. */
  keys: Map<string, ReadonlyMap<string, KeySettings>>
  calendars: Map<string, CalendarView>
  /** Those that the desired state names. */
  jobs: Map<string, JobView>
  /** The unfinished jobs under the prefix that it does not name. Empty unless they are to be pruned. */
  unlisted: Pick<JobView, 'job_id' | 'type' | 'version'>[]
}

export function currentSettingsOf({ types }: CurrentState, type: string): TypeSettings & { paused: boolean } {
  const view = types.get(type)
  return view ? settingsOfView(view) : { ...DEFAULT_TYPE_SETTINGS, paused: false }
}

export async function readCurrentState(
  servers: Servers,
  desired: DesiredState,
  prunes: boolean,
): Promise<CurrentState> {
  const [cluster, { types }, calendars] = await Promise.all([
    callJson<ClusterView>(servers, 'GET', '/cluster'),
    callJson<{ types: TypeView[] }>(servers, 'GET', '/types'),
    listCalendarViews(servers),
  ])
  const state: CurrentState = {
    retentionMs: parseDuration(cluster.retention),
    types: new Map(types.map((view) => [view.type, view])),
    keys: new Map(),
    calendars: new Map(calendars.map((calendar) => [calendar.name, withoutName(calendar)])),
    jobs: new Map(),
    unlisted: [],
  }
  const readJob = async (jobId: string): Promise<void> => {
    const json = await fetchJob(servers, jobId)
    if (json !== null) state.jobs.set(jobId, { ...(JSON.parse(json) as JobView), payload: rawPayloadOf(json) })
  }
  const jobIds = [...desired.jobs.keys()]
  while (jobIds.length > 0) await Promise.all(jobIds.splice(-READS_AT_ONCE).map(readJob))
  for (const [type, { keys, settings }] of desired.types) {
    const isEndOfPacing = endsPacing(currentSettingsOf(state, type), settings)
    if (keys.size > 0 || isEndOfPacing) state.keys.set(type, await fetchKeySettings(servers, type))
  }
  if (!prunes) return state
  for await (const page of jobPages(servers, { prefix: desired.prefix!, status: UNFINISHED_STATUSES.join() })) {
    for (const { job_id, type, version } of page.map((json) => JSON.parse(json) as JobView)) {
      if (!desired.jobs.has(job_id)) state.unlisted.push({ job_id, type, version })
    }
  }
  return state
}
