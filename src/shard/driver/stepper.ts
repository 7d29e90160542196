import type { TypedKey } from '../../model/key-overrides'
import { DAY_MS } from '../../model/time/duration'
import { homeHashOf, idOnShard } from '../../protocol/partition'
import type { RowWrite, Store } from '../../store/store'
import type { Core, OpenStep } from '../core/core'
import type { CoreSettings } from '../core/persist/core-state'
import type { Timetable } from '../core/queue/lanes/timetable'
import type { Instant } from '../core/queue/rows'
import type { Effects, Input } from '../core/tasks'
import { Forecast } from '../format/forecast'
import type { ReadHeads } from '../format/heads'
import { receiptKey } from '../format/keys'
import { outboxRowsOf } from '../format/outbox'
import { readKeyRecords, readQueue } from '../format/pacing'
import { ReceiptTable } from '../format/receipts'
import {
  CHORE_LAYOUT,
  DUE_LAYOUT,
  KEY_WAKEUP_LAYOUT,
  loadContents,
  loadForRules,
  loadTable,
  readPage,
  rowsOf,
  type TimetableLayout,
} from '../format/tables'
import { RECEIPT } from '../format/values'
import type { Environment } from './environment'
import type { HeadReader } from './head-reader'
import type { Scans } from './scans'

const FAILED_RETENTION_MS = 30 * DAY_MS
const PAGES_PER_STEP_MAX = 16

/** For all of a server's shards. Each takes about 200 bytes. */
const QUEUED_RUNS_MAX = 600_000

export function coreSettings({
  namespaceId,
  shard,
  shardCount,
  retentionMs,
  ownedShardCount,
}: Pick<Environment, 'namespaceId' | 'shard' | 'shardCount' | 'retentionMs' | 'ownedShardCount'>): CoreSettings {
  return {
    idPrefix: `${namespaceId}.${shard}.`,
    shard,
    shardCount,
    homeHashOf,
    addressOf: (other) => idOnShard(other, shardCount),
    get retentionMs() {
      return retentionMs()
    },
    get failedRetentionMs() {
      return Math.max(retentionMs(), FAILED_RETENTION_MS)
    },
    get queuedRunsMax() {
      return QUEUED_RUNS_MAX / ownedShardCount()
    },
  }
}

export interface StepResult {
  effects: Effects
  rows: RowWrite[]
  /** More rows to store, by the shard that they must then be sent to. */
  outbox: Map<number, RowWrite[]>
  /** A scan has just ended, which must be committed even if nothing else has changed. */
  hasEndedScan: boolean
}

/** The core's steps, with the reads that they call for. What becomes of their effects is up to the caller. */
export class Stepper {
  private readonly forecast: Forecast
  private receipts: ReceiptTable | null = null
  /** Of the step that is open. */
  private readHeads: ReadHeads | null = null

  constructor(
    private readonly core: Core,
    private readonly store: Store,
    private readonly heads: HeadReader,
    private readonly scans: Scans,
  ) {
    this.forecast = new Forecast(store)
  }

  /** Call this before each step, and before `scheduleNextStep`. */
  async readWantedPages(): Promise<void> {
    const { core } = this
    this.receipts ??= await ReceiptTable.open(this.store)
    await this.readPages(core.due, DUE_LAYOUT, core.checks.canDispatch, core.checks.isUnpaused)
    await this.readPages(core.chores, CHORE_LAYOUT, () => true)
    if (core.keyScheduler.lines.timetable.names.size > 0 || core.keyScheduler.inFlight.count > 0) {
      await this.readAheadForKeys()
    }
  }

  /** As `Core.scheduleNextStep`. Old receipts need a step too, to be deleted. */
  scheduleNextStep(): number {
    return Math.min(this.core.scheduleNextStep(), this.receipts?.pruneAt ?? Infinity)
  }

  /** Chooses a step's tasks, and reads all that the rules need for them. */
  async open(instant: Instant, inputs: readonly Input[], isBulkTurn: boolean): Promise<OpenStep> {
    const open = this.core.begin(instant, [...inputs, ...(await this.scans.nextTasks(instant, isBulkTurn))])
    const { workingSet } = open.step
    this.readHeads = await this.heads.readFor(open)
    await loadForRules(this.store, workingSet)
    if (!this.receipts!.isEmpty) await loadTable(this.store, workingSet.receipts, receiptKey, RECEIPT)
    return open
  }

  async finish(open: OpenStep): Promise<StepResult> {
    const { core, store } = this
    const { workingSet, now } = open.step
    core.applyTasks(open)
    const wasPruning = core.checkpoint.pruning?.isDone === false
    const hasEndedScan = this.scans.advance(open.selection.deferred)
    workingSet.handover.send(open.step.output.outbox, wasPruning && core.checkpoint.pruning!.isDone)
    await loadContents(store, workingSet.contents)
    await this.loadKeys(core.writeRows(open))
    const released = core.releasePacedRuns(open)
    await loadContents(store, workingSet.contents)

    const effects = core.finish(open, released)
    const rows = rowsOf(effects.changes, this.readHeads!)
    this.readHeads = null
    for (const page of await this.forecast.rowsFor(effects.changes.forecast)) rows.push(page)
    for (const row of await this.receipts!.rowsFor(workingSet.receipts.changes, now)) rows.push(row)
    return { effects, rows, outbox: outboxRowsOf(core, effects.outbox.envelopes), hasEndedScan }
  }

  private async readAheadForKeys(): Promise<void> {
    const { keyScheduler } = this.core
    await this.readPages(keyScheduler.lines.timetable, KEY_WAKEUP_LAYOUT, () => true)
    const names = keyScheduler.keysToReadAhead()
    await this.loadKeys(names.filter(({ type, key }) => !keyScheduler.keys.get(type, key)))
    const reads = Array.from(keyScheduler.queuesToRead(names), async ([queue, { type, name }]) =>
      queue.load(await readQueue(this.store, { type, key: name }, queue.id, queue.storedFrom!, queue.missingCount)),
    )
    // The store must have no read under way when an error closes it.
    await Promise.allSettled(reads)
    await Promise.all(reads)
  }

  private async loadKeys(names: readonly TypedKey[]): Promise<void> {
    if (names.length === 0) return
    const records = await readKeyRecords(this.store, names)
    for (const [index, name] of names.entries()) this.core.keyScheduler.keys.load(name, records[index]!)
  }

  private async readPages<Row>(
    timetable: Timetable<Row>,
    layout: TimetableLayout<Row>,
    isOpen: (name: string) => boolean,
    isWatched = isOpen,
  ): Promise<void> {
    for (let count = 0; count < PAGES_PER_STEP_MAX; count++) {
      const request = timetable.wantedPage(isOpen, isWatched)
      if (!request) return
      timetable.load(request, await readPage(this.store, layout, request))
    }
  }
}
