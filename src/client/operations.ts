import type { AccessView } from '../model/access'
import type { AuditEntryView } from '../model/audit'
import type { BulkOp, BulkView } from '../model/bulk'
import type { NamedCalendarView } from '../model/calendar'
import type { DemandView } from '../model/demand'
import { isObject } from '../model/field-readers'
import type { FailedRunView } from '../model/job-view'
import { LIMITS } from '../model/limits'
import type {
  ClusterView,
  FailureGroupView,
  KeysView,
  KeyView,
  ListedTypeView,
  NamespaceView,
  StatsView,
  StatusView,
  TypeView,
  WorkersView,
} from '../model/overview'
import type { RejectedCommandView } from '../model/rejected-command'
import type { Counts } from '../model/stats'
import { sleep } from '../support/clock'
import { pathWith } from '../support/http-call'
import { ApplyOptions, applyState } from './apply/apply'
import { documentOfState, NamespaceState } from './apply/library-state'
import { Plan } from './apply/plan'
import {
  type CalendarChanges,
  calendarChangesToWire,
  type CalendarOptions,
  calendarPath,
  calendarToWire,
  listCalendarViews,
  type NamedCalendar,
} from './calendars'
import { documentOf, timeToWire } from './check-command'
import type { CommandEncoder } from './command-encoder'
import { fromWire, InLibrary } from './from-wire'
import type { Time } from './job-input'
import type {
  AuditEntry,
  AuditFilter,
  BulkFilter,
  BulkOptions,
  BulkResult,
  FailedRun,
  FailedRunFilter,
  PreviewedSchedule,
  RedriveOptions,
  RejectedCommand,
  RejectedCommandFilter,
} from './operation-types'
import { withCamelCaseMessage } from './rejections'
import { callJson, fetchIfFound, type Servers } from './servers'
import {
  type Key,
  type KeyFilter,
  keyPath,
  type KeySettings,
  typePath,
  type TypeChanges,
  type TypeSettings,
  typeSettingsToWire,
} from './type-settings'

/** Long, because the servers count what matches before they answer. */
const COUNTING_TIMEOUT_MS = 30_000
const PROGRESS_INTERVAL_MS = 250

/** Operations and queries on many jobs at once. They need a running server. */
export class Operations {
  constructor(
    private readonly servers: Servers,
    private readonly encoder?: CommandEncoder,
  ) {}

  /** Each type that has jobs, a pause or a limit. */
  async types(): Promise<
    (TypeSettings & InLibrary<Omit<ListedTypeView, keyof TypeView>> & { type: string; counts: Counts })[]
  > {
    return fromWire((await this.get<{ types: ListedTypeView[] }>('/types')).types)
  }

  /** Changes only what is given; null lifts a limit. It takes effect everywhere within two seconds. */
  async setType(type: string, changes: TypeChanges): Promise<TypeSettings> {
    return fromWire(await callJson<TypeView>(this.servers, 'PATCH', typePath(type), typeSettingsToWire(changes)))
  }

  /** A paced type's keys with the most waiting, and then idle ones that have settings of their own. */
  async keys(type: string, { limit = 100, ...filter }: KeyFilter = {}): Promise<Key[]> {
    const keys = new Map<string, KeyView>()
    let cursor: string | null = ''
    do {
      const query = { ...filter, cursor, limit: Math.min(limit - keys.size, LIMITS.pageJobs) }
      const page: KeysView = await this.get(pathWith(`${typePath(type)}/keys`, query))
      // A key whose backlog shrinks between two pages is on both.
      for (const view of page.keys) keys.set(view.key, view)
      cursor = page.cursor
    } while (cursor && keys.size < limit)
    return Array.from(keys.values(), fromWire)
  }

  /** One key of a paced type, even if it is idle. */
  async key(type: string, key: string): Promise<Key> {
    return fromWire(await this.get<KeyView>(keyPath(type, key)))
  }

  /** Changes only what is given; null restores a default. It takes effect within two seconds. */
  async setKey(type: string, key: string, changes: Partial<KeySettings>): Promise<KeySettings & { key: string }> {
    return callJson(this.servers, 'PATCH', keyPath(type, key), changes)
  }

  /** Deletes a type's topic, pause and limits. It is refused while the type has unfinished jobs or workers. */
  async removeType(type: string): Promise<void> {
    await this.servers.call({ method: 'DELETE', path: typePath(type) })
  }

  /** The named calendars. */
  async calendars(): Promise<NamedCalendar[]> {
    return fromWire(await listCalendarViews(this.servers))
  }

  /** Null if there is none of that name. */
  async calendar(name: string): Promise<NamedCalendar | null> {
    const json = await fetchIfFound(this.servers, calendarPath(name))
    return json === null ? null : fromWire(JSON.parse(json) as NamedCalendarView)
  }

  /** Throws a `conflict` if a different calendar has that name. */
  async createCalendar(name: string, calendar: CalendarOptions): Promise<void> {
    await callJson(this.servers, 'POST', calendarPath(name), calendarToWire(calendar))
  }

  /** Creates or replaces a calendar. It applies to every job that names it, even to runs that are waiting for it. */
  async setCalendar(name: string, calendar: CalendarOptions): Promise<void> {
    await callJson(this.servers, 'PUT', calendarPath(name), calendarToWire(calendar))
  }

  /** Changes only what is given, so it never undoes a change that someone else makes at the same time. */
  async changeCalendar(name: string, changes: CalendarChanges): Promise<void> {
    await callJson(this.servers, 'PATCH', calendarPath(name), calendarChangesToWire(changes))
  }

  /** It is refused while an unfinished job names the calendar. */
  async deleteCalendar(name: string): Promise<void> {
    await callJson(this.servers, 'DELETE', calendarPath(name))
  }

  /** Resolves once every matching job has been changed. The servers finish the operation even if this process exits. */
  async bulk(
    op: BulkOp,
    filter: BulkFilter,
    { dryRun, requestId, toType, onProgress }: BulkOptions = {},
  ): Promise<BulkResult> {
    type Started = Pick<BulkResult, 'matched' | 'exact' | 'shared'> & { id?: string }
    const request = { ...filter, op, to_type: toType, dry_run: dryRun, request_id: requestId }
    const { id, ...found } = await callJson<Started>(this.servers, 'POST', '/bulk', request, COUNTING_TIMEOUT_MS)
    for (; id !== undefined; await sleep(PROGRESS_INTERVAL_MS)) {
      const progress = await this.get<BulkView>(`/bulk/${id}`)
      onProgress?.(progress)
      if (progress.done) return { id, ...found, changed: progress.changed, stopped: progress.stopped }
    }
    return { id: null, ...found, changed: 0, stopped: false }
  }

  /** The latest bulk operations, newest first. */
  async bulks(): Promise<BulkView[]> {
    return (await this.get<{ bulks: BulkView[] }>('/bulk')).bulks
  }

  /** Calls a bulk operation off. The jobs that it has changed stay so. */
  async stopBulk(id: string): Promise<void> {
    await callJson(this.servers, 'DELETE', `/bulk/${encodeURIComponent(id)}`)
  }

  /** Yields the matching failed runs, ordered by job id and then by time. */
  failedRuns(filter: FailedRunFilter = {}): AsyncGenerator<FailedRun> {
    return this.pages<FailedRunView>('/dead', 'runs', filter)
  }

  /** Yields the commands that were refused in the last 7 days, newest first. */
  rejected(filter: RejectedCommandFilter = {}): AsyncGenerator<RejectedCommand> {
    return this.pages<RejectedCommandView>('/rejected', 'rejected', filter)
  }

  /** Yields the last year's changes to settings and its operations, newest first. */
  audit(filter: AuditFilter = {}): AsyncGenerator<AuditEntry> {
    return this.pages<AuditEntryView>('/audit', 'entries', filter)
  }

  /** Who the servers take this client for, and its roles. */
  access(): Promise<AccessView> {
    return this.get('/access')
  }

  /** How many workers' slots a type could fill, now and `within` a duration, which defaults to `5m`. */
  async demand(type: string, { within }: { within?: string } = {}): Promise<InLibrary<DemandView>> {
    return fromWire(await this.get<DemandView>(pathWith(`${typePath(type)}/demand`, { within })))
  }

  /**
   * Retries every matching failed run, and resolves once all are reopened. Expired runs are left out, and so are
   * superseded ones unless `skipSuperseded` is false. The servers finish the redrive even if this process exits.
   */
  async redrive(
    filter: FailedRunFilter,
    { spread, dryRun, requestId, onProgress }: RedriveOptions = {},
  ): Promise<{ matched: number; retried: number }> {
    type Started = { id?: string; matched: number }
    const request = { ...filterToWire(filter), spread, dry_run: dryRun, request_id: requestId }
    const { id, matched } = await callJson<Started>(this.servers, 'POST', '/dead/retry', request, COUNTING_TIMEOUT_MS)
    for (; id !== undefined; await sleep(PROGRESS_INTERVAL_MS)) {
      const { retried, done } = await this.get<{ retried: number; done: boolean }>(`/dead/retry/${id}`)
      onProgress?.({ matched, retried })
      if (done) return { matched, retried }
    }
    return { matched, retried: 0 }
  }

  /** How many runs are due in each interval; by default each hour of the next day. A recurring job counts once. */
  async forecast(
    range: { from?: Time; to?: Time; step?: string } = {},
  ): Promise<{ from: Date; runs: number; types: Record<string, number> }[]> {
    const { intervals } = await this.get<{
      intervals: { from: string; runs: number; types: Record<string, number> }[]
    }>(pathWith('/forecast', filterToWire(range)))
    return intervals.map((interval) => ({ ...interval, from: new Date(interval.from) }))
  }

  /** The matching failed runs, counted by type and by kind of error, most frequent first. */
  async failureGroups(filter: FailedRunFilter = {}): Promise<InLibrary<FailureGroupView>[]> {
    const path = pathWith('/dead/groups', filterToWire(filter))
    return fromWire(
      (await callJson<{ groups: FailureGroupView[] }>(this.servers, 'GET', path, undefined, COUNTING_TIMEOUT_MS))
        .groups,
    )
  }

  /** Makes the namespace match a state, as `duewheel apply` does, and resolves to the plan. It is safe to repeat. */
  async apply(state: NamespaceState, options: ApplyOptions = {}): Promise<Plan> {
    try {
      return await applyState(this.servers, documentOfState((await this.encoder?.encodeState(state)) ?? state), options)
    } catch (error) {
      throw withCamelCaseMessage(error)
    }
  }

  /** A schedule in words, and when its coming runs would start. */
  async next(
    { calendar, dst, ...schedule }: PreviewedSchedule,
    { after, count }: { after?: Time; count?: number } = {},
  ): Promise<{ words: string; times: Date[]; warnings: string[] }> {
    const query = {
      ...(documentOf(schedule).document.values as Record<string, string>),
      job_id: schedule.jobId,
      calendar: isObject(calendar) ? JSON.stringify(calendarToWire(calendar)) : (calendar as string | undefined),
      dst_gap: dst?.gap,
      dst_repeat: dst?.repeat,
      after: timeToWire('from', after),
      count,
    }
    const { words, times, warnings } = await this.get<{ words: string; times: string[]; warnings: string[] }>(
      pathWith('/next', query),
    )
    return { words, times: times.map((time) => new Date(time)), warnings }
  }

  /** What is wrong with the namespace, if anything, as `duewheel status` says it. */
  status({ production }: { production?: boolean } = {}): Promise<StatusView> {
    return this.get(pathWith('/status', { production: production?.toString() }))
  }

  /** Counts of jobs and runs, and the recent lateness and throughput. */
  async stats(): Promise<InLibrary<StatsView>> {
    return fromWire(await this.get<StatsView>('/stats'))
  }

  /** The settings that the servers' flags have recorded, such as `allowTarget`. */
  async namespace(): Promise<InLibrary<NamespaceView>> {
    return fromWire(await this.get<NamespaceView>('/namespace'))
  }

  /** While the namespace is paused, nothing is dispatched, and workers start nothing. Commands are still applied. */
  async setNamespace(changes: { paused: boolean }): Promise<InLibrary<NamespaceView>> {
    return fromWire(await callJson<NamespaceView>(this.servers, 'PATCH', '/namespace', changes))
  }

  /** The servers, and each shard's owner and standbys. */
  async cluster(): Promise<InLibrary<ClusterView>> {
    return fromWire(await this.get<ClusterView>('/cluster'))
  }

  /** Each type's workers, and how far they are behind. */
  async workers(): Promise<InLibrary<WorkersView>[]> {
    return fromWire((await this.get<{ types: WorkersView[] }>('/workers')).types)
  }

  /** Everything due before this has been dispatched. Null while a shard has no owner. */
  async watermark(): Promise<Date | null> {
    const { watermark } = await this.get<{ watermark: string | null }>('/cluster')
    return watermark === null ? null : new Date(watermark)
  }

  private async *pages<Wire>(path: string, name: string, filter: FailedRunFilter): AsyncGenerator<InLibrary<Wire>> {
    for (let cursor: string | null = ''; cursor !== null;) {
      const page: Record<string, unknown> = await this.get(
        pathWith(path, { ...filterToWire(filter), limit: 1000, cursor }),
      )
      for (const item of page[name] as Wire[]) yield fromWire(item)
      cursor = page.cursor as string | null
    }
  }

  private get<Answer>(path: string): Promise<Answer> {
    return callJson(this.servers, 'GET', path)
  }
}

function filterToWire({
  from,
  to,
  jobId,
  skipSuperseded,
  skipExpired,
  ...rest
}: FailedRunFilter): Record<string, string | number | undefined> {
  const range = { from: timeToWire('from', from), to: timeToWire('to', to) }
  return {
    ...rest,
    ...range,
    job_id: jobId,
    skip_superseded: skipSuperseded?.toString(),
    skip_expired: skipExpired?.toString(),
  }
}
