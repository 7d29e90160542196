import type { Bulk } from '../model/bulk'
import { Calendars } from '../model/calendars'
import type { FailureFilter } from '../model/failure-filter'
import type { FailedRunView, JobView } from '../model/job-view'
import { KeyOverrides } from '../model/key-overrides'
import { NEVER_PAUSED, type Redrive, type TypeConfig } from '../model/live-config'
import { DAY_MS } from '../model/time/duration'
import { Core } from '../shard/core/core'
import { Quarantine } from '../shard/core/quarantine'
import type { Destination } from '../shard/core/queue/executions'
import { ALWAYS_APPLIED } from '../shard/core/queue/input-waits'
import { ServerWindows } from '../shard/core/queue/keyed/server-windows'
import type { Instant } from '../shard/core/queue/rows'
import type { Effects, Input } from '../shard/core/tasks'
import { HeadReader } from '../shard/driver/head-reader'
import { inboxInputs } from '../shard/driver/inputs'
import { Scans } from '../shard/driver/scans'
import { coreSettings, Stepper } from '../shard/driver/stepper'
import { readSnapshot } from '../shard/format/tables'
import { findFailedRuns, viewsOfFailures } from '../shard/queries/failed-runs'
import { readJobs } from '../shard/queries/job-views'
import { findJobIds, type Found, type Search, type QueryState } from '../shard/queries/queries'
import { ByteBudget } from '../support/byte-budget'
import { stderrLogger } from '../support/logger'
import { MemoryStore } from './memory-store'

const DESTINATION: Destination = { id: 'memory', retentionMs: 7 * DAY_MS }

/** The real core over a store in memory, with no Kafka: a step's effects go straight to its caller. */
export class MemoryShard {
  readonly config = {
    pause: NEVER_PAUSED,
    types: new Map<string, TypeConfig>(),
    keys: new KeyOverrides(),
    calendars: new Calendars(),
    redrives: [] as Redrive[],
    bulks: [] as Bulk[],
    readOffset: 0,
  }
  private readonly store = new MemoryStore()
  private readonly destinations = new Map<string, Destination>()
  private latest: Promise<unknown> = Promise.resolve()
  private started: { core: Core; stepper: Stepper; scans: Scans } | null = null

  constructor(
    readonly retentionMs: number,
    readonly now: () => number,
    private readonly onEffects: (effects: Effects) => void,
  ) {}

  /** The next time at which the shard has work to do without any new input. */
  get nextDueAt(): number {
    return this.started?.stepper.scheduleNextStep() ?? Infinity
  }

  /** Applies the inputs and everything that is due, after any earlier call has finished. Resolves to the answers. */
  apply(inputs: readonly Input[]): Promise<Effects['answers']> {
    return this.inTurn(() => this.stepUntilIdle(inputs))
  }

  async read(jobId: string): Promise<JobView | null> {
    const [outcome] = await this.query((state) => readJobs(state, [jobId]))
    return outcome?.kind === 'unchanged' ? outcome.job! : null
  }

  /** How many unfinished jobs name the calendar. */
  jobsWithCalendar(name: string): { jobs: number; zonelessJobs: number } {
    return this.started?.core.calendarCounts.rows().find((row) => row.name === name) ?? { jobs: 0, zonelessJobs: 0 }
  }

  findJobIds(search: Omit<Search, 'after' | 'countMax' | 'bytesMax'>): Promise<string[]> {
    return this.findAll((state, after) =>
      findJobIds(state, { ...search, after, countMax: Infinity, bytesMax: Infinity }),
    )
  }

  failedRuns(filter: FailureFilter): Promise<FailedRunView[]> {
    return this.findAll(async (state, after) => {
      const { items, through } = await findFailedRuns(state, filter, after)
      return { items: await viewsOfFailures(state, items), through }
    })
  }

  /** Resolves to how many runs have been reopened so far. */
  async redrive(filter: FailureFilter, spreadMs: number): Promise<number> {
    const offset = this.config.redrives.length
    const id = String(offset)
    this.config.redrives.push({ id, offset, filter, spreadMs, createdAt: this.now() })
    await this.apply([])
    return this.started!.core.checkpoint.redrives.find((progress) => progress.id === id)!.retried
  }

  /** Resolves to how many jobs the operation has changed. */
  async runBulk(request: Pick<Bulk, 'op' | 'filter' | 'undoes' | 'toType'>): Promise<number> {
    const offset = this.config.bulks.length
    const id = String(offset)
    this.config.bulks.push({ id, offset, ...request, matched: 0, createdAt: this.now(), isStopped: false })
    await this.apply([])
    return this.started!.core.checkpoint.bulks.find((progress) => progress.id === id)!.changed
  }

  /** Like `apply`, it has the store to itself. */
  private query<Answer>(question: (state: QueryState) => Promise<Answer>): Promise<Answer> {
    return this.inTurn(async () => {
      await this.stepUntilIdle([])
      const instant = { now: this.now(), uptimeMs: this.now() }
      return question({ core: this.started!.core, store: this.store, instant })
    })
  }

  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const done = this.latest.then(work)
    this.latest = done.catch(() => undefined)
    return done
  }

  private findAll<Item>(findNext: (state: QueryState, after: string) => Promise<Found<Item>>): Promise<Item[]> {
    return this.query(async (state) => {
      const pages: Item[][] = []
      for (let after: string | null = ''; after !== null;) {
        const found: Found<Item> = await findNext(state, after)
        pages.push(found.items)
        after = found.through
      }
      return pages.flat()
    })
  }

  private async stepUntilIdle(inputs: readonly Input[]): Promise<Effects['answers']> {
    const { store, destinations } = this
    const instant = { now: this.now(), uptimeMs: this.now() }
    const { core, stepper, scans } = (this.started ??= await this.start(instant))
    const answers: Effects['answers'] = new Map()
    let rest = inputs
    do {
      core.advance(instant)
      await stepper.readWantedPages()
      const open = await stepper.open(instant, rest, true)
      const { effects, rows, outbox } = await stepper.finish(open)
      await store.batch().add(rows).write()
      core.autoPacing.recordIn(this.config.types)
      for (const type of core.due.names.keys()) destinations.set(type, DESTINATION)
      for (const [requestId, outcome] of effects.answers) answers.set(requestId, outcome)
      this.onEffects(effects)
      // This is the only shard, so its messages come straight back.
      const messages = (outbox.get(0) ?? []).flatMap(({ key, value }) =>
        inboxInputs({ key: Buffer.from(key), value, offset: 0 }, instant.now, core.settings.idPrefix),
      )
      rest = [...rest.filter((input) => open.selection.deferred.has(input)), ...messages]
    } while (
      rest.length > 0 ||
      scans.hasBulkWork ||
      scans.hasRedriveWork(instant.uptimeMs) ||
      stepper.scheduleNextStep() <= instant.now
    )
    return answers
  }

  private async start(instant: Instant): Promise<NonNullable<MemoryShard['started']>> {
    const surroundings = {
      destinations: this.destinations,
      isUnwritable: () => false,
      config: this.config,
      workersHold: () => false,
      workersKeepLimits: () => true,
      allowsFollowUps: () => true,
      inputs: { commands: ALWAYS_APPLIED, reports: ALWAYS_APPLIED, misplaced: ALWAYS_APPLIED },
      quarantine: new Quarantine(),
      windows: new ServerWindows().join({ shard: 0, partitionsOf: () => [0], wake: () => undefined }),
    }
    const core = new Core(
      {
        ...coreSettings({
          namespaceId: 'test',
          shard: 0,
          shardCount: 1,
          retentionMs: () => this.retentionMs,
          ownedShardCount: () => 1,
        }),
        hasTestClock: true,
      },
      surroundings,
      await readSnapshot(this.store),
      instant,
    )
    const scans = new Scans(core, this.store, (fields, message) => stderrLogger.warn(fields, message))
    return {
      core,
      scans,
      stepper: new Stepper(core, this.store, new HeadReader(this.store, new ByteBudget(Infinity)), scans),
    }
  }
}
