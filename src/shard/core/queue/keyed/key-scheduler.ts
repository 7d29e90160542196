import type { Report } from '../../../../model/events'
import { type JobView, noteKeyWait } from '../../../../model/job-view'
import type { KeyOverrides, TypedKey } from '../../../../model/key-overrides'
import type { TypeConfig } from '../../../../model/live-config'
import { isPaced, LATE_START_MS } from '../../../../model/type-settings'
import type { Budget, TimetableChanges } from '../lanes/timetable'
import type { Leases } from '../leases'
import type { BlockedRowTask, Instant, LaneRecord, RowPosition } from '../rows'
import type { AutoPacing } from './auto-pacing'
import { InFlight, type InFlightAttempt } from './in-flight'
import type { KeyQueue } from './key-queue'
import { countStart } from './key-rate'
import type { PacedKey } from './paced-key'
import { type KeyChange, PacedKeys, type QueueChange } from './paced-keys'
import { ReadyKeys, type ReadyLine, splitLineName } from './ready-keys'
import { type ReleaseContext, type Survey, TypeRelease } from './release'
import type { ShardWindows } from './server-windows'
import { SettingsWatch } from './settings-watch'
import type { ShardWindow } from './shard-window'
import { type InFlightRow, type KeyWakeup, tenantKeyOf } from './state'

/** For each step: how many held keys are looked at again, and how many keys are read ahead. */
const WOKEN_KEYS_MAX = 1000
const READ_AHEAD_KEYS_MAX = 3000

export interface KeySchedulerDependencies {
  typeConfigOf: (type: string) => TypeConfig | undefined
  isPaused: (type: string) => boolean
  autoPacing: AutoPacing
  overrides: KeyOverrides
  judge: ReleaseContext['judge']
  leases: Leases
  windows: ShardWindows
  nextSequence: () => number
  /** Bounds the attempts in flight, and the rows of keys' queues that are in memory. */
  rowsMax: () => number
}

/** How one paced type is doing in one shard. */
export interface PacingVitals {
  type: string
  /** The shard's part of its server's windows, which need not be a whole number. */
  window: number
  inFlight: number
  /** Keys that are held by anything but their attempts in flight. */
  heldKeys: number
  /** Keys that a failed run has held for long, and the names of a few. */
  stuckKeys: { count: number; names: string[] }
}

interface Sending {
  type: string
  lines: ReadyLine[]
  /** How many executions may be sent. Null if the type is no longer paced, so that its queues just drain. */
  room: number | null
}

export interface PacingChanges {
  keys: KeyChange[]
  queues: QueueChange[]
  turns: TimetableChanges<KeyWakeup>
  inFlight: Map<number, InFlightRow | null>
}

/**
 * Keeps the backlog of paced types in the shard, and decides which run goes next.
 *
 * There are two levels on disk. A run lies in a queue of its key, in the order of its time. A key has a turn in a line,
 * at the time when it can next start a run. Only the keys at the front of a line are in memory, with the first rows of
 * their queues. So a million runs of one key cost the other keys nothing, and neither do a million idle or held keys.
 *
 * A run counts as dispatched once it has left its key's queue. As with a lane's cursor, its job's head is not touched.
 *
 * In a step, the rules first tell the key scheduler of new runs, reports and failures. Then `beginRelease` names the keys that
 * must be read, and `release` chooses the runs to dispatch. So a result lets its key's next run go in the same commit.
 */
export class KeyScheduler {
  readonly lines: ReadyKeys
  readonly keys: PacedKeys
  readonly inFlight = new InFlight()
  private readonly settingsWatch: SettingsWatch
  /** In the order of their next turn. */
  private readonly types = new Map<string, TypeRelease>()
  private waitingViews: { view: JobView; type: string; position: RowPosition }[] = []

  constructor(
    private readonly dependencies: KeySchedulerDependencies,
    snapshot: { turnLanes: LaneRecord[]; inFlight: InFlightRow[]; checkpoint: { pruning: object | null } },
    private instant: Instant,
    predecessor?: KeyScheduler,
  ) {
    const { nextSequence, leases, rowsMax, overrides } = dependencies
    this.lines = new ReadyKeys(snapshot.turnLanes, instant.now, nextSequence)
    this.keys = new PacedKeys(this.lines, this.inFlight, dependencies, () => rowsMax() / 2)
    this.settingsWatch = new SettingsWatch(this.lines, this.keys, this.inFlight, overrides, predecessor?.settingsWatch)
    for (const row of snapshot.inFlight.toSorted((left, right) => left.dispatchedAt - right.dispatchedAt)) {
      const hasStarted = leases.get(row.sequence) !== undefined
      this.inFlight.restore(row, hasStarted)
      // After a reshard it may be another shard's, and would keep its place in the window, since no report comes here.
      if (!hasStarted && !snapshot.checkpoint.pruning) this.windowOf(row.type).restore(row.sequence, instant.uptimeMs)
    }
  }

  /** Whether runs wait for reports about the attempts in flight, so that reading those should not be put off. */
  get awaitsReports(): boolean {
    if (this.inFlight.count === 0) return false
    if (this.lines.timetable.names.size > 0 || this.isLatencyBound) return true
    return [...this.inFlight.types()].some((type) => this.windowOf(type).holdsUpOthers)
  }

  /** Whether runs go only as fast as reports come back: keys are at their concurrency, or a window is still growing. */
  get isLatencyBound(): boolean {
    return this.inFlight.count > 0 && [...this.types.values()].some(({ isLatencyBound }) => isLatencyBound)
  }

  /** No step has anything to do for the key scheduler before this. */
  get nextDueAt(): number {
    const { now, uptimeMs } = this.instant
    if (this.keys.hasUpdates || [...this.types.values()].some(({ blocked }) => blocked.length > 0)) return 0
    const isOpen = (name: string): boolean => !this.dependencies.isPaused(splitLineName(name).type)
    let dueAt = this.lines.timetable.nextDueAt(isOpen, () => true)
    if (this.readyLines().some(({ priority }) => !priority)) return 0
    for (const [type, lines] of this.linesByType()) {
      const { priorities, hasOtherWork } = this.surveyOf(type, lines)
      if (hasOtherWork) return 0
      if (priorities.length === 0) continue
      const window = this.windowOf(type)
      if (!this.isPaced(type) || (this.permitCount(type) > 0 && window.hasRoom(priorities, uptimeMs))) return 0
      dueAt = Math.min(dueAt, now + Math.ceil(window.nextProbeAtMs(uptimeMs) - uptimeMs))
    }
    return dueAt
  }

  vitals(): PacingVitals[] {
    const [held, stuck] = [this.lines.counts('held'), this.lines.counts('stuck')]
    const types = [...new Set([...this.types.keys(), ...held.keys(), ...stuck.keys()])]
    return types
      .filter((type) => this.isPaced(type))
      .map((type) => ({
        type,
        window: this.types.get(type)?.window.size(this.instant.uptimeMs) ?? 0,
        inFlight: this.inFlight.countOf(type),
        heldKeys: (held.get(type) ?? 0) + (stuck.get(type) ?? 0),
        stuckKeys: { count: stuck.get(type) ?? 0, names: this.lines.someStuckKeys(type).slice(0, 3) },
      }))
  }

  windowOf(type: string): ShardWindow {
    return this.releaseOf(type).window
  }

  advance(instant: Instant, typeConfigs: ReadonlyMap<string, TypeConfig>): void {
    this.instant = instant
    this.settingsWatch.poll(typeConfigs)
    this.lines.timetable.advance(instant.now)
  }

  /** Tells the server's other shards what this one has to send. Call it between steps, at least once a second. */
  announceDemand(): void {
    const linesByType = this.linesByType()
    const { uptimeMs } = this.instant
    for (const type of this.inFlight.types()) if (this.needsPermits(type)) this.releaseOf(type)
    for (const [type, { window }] of this.types) {
      const lines = this.isPaced(type) ? linesByType.get(type) : undefined
      const priorities = lines ? this.surveyOf(type, lines).priorities : []
      window.announce(priorities, uptimeMs)
      if (this.needsPermits(type)) window.announceInFlight(this.inFlight.countOf(type), priorities.length > 0, uptimeMs)
    }
  }

  /** The keys that the next step may serve. They and the fronts of their queues should be read before it. */
  keysToReadAhead(): TypedKey[] {
    const wanted: TypedKey[] = []
    for (const [type, lines] of this.linesByType()) {
      if (wanted.length >= READ_AHEAD_KEYS_MAX) break
      const release = this.releaseOf(type)
      for (const line of lines) {
        for (const key of release.frontOf(line, this.instant.uptimeMs)) wanted.push({ type, key })
      }
    }
    return wanted
  }

  /** Of these keys, which must be in memory, and of those that were just served. */
  queuesToRead(names: readonly TypedKey[]): Map<KeyQueue, PacedKey> {
    const { keys, instant } = this
    const wanted = new Map<KeyQueue, PacedKey>()
    for (const key of [...names.map(({ type, key }) => keys.get(type, key)!), ...keys.lastTouched.splice(0)]) {
      for (const queue of key.queues.values()) {
        if (queue.missingCount > 0 && queue.storedFrom!.fireAt <= instant.now) wanted.set(queue, key)
      }
    }
    return wanted
  }

  /** Call it once as a step begins. */
  takeBlockedRows(): BlockedRowTask[] {
    this.settingsWatch.noteStep()
    return [...this.types.values()].flatMap(({ blocked }) => blocked.splice(0))
  }

  /** A report about the current attempt of a run. */
  noteReport(sequence: number, { event, duration_ms }: Report): void {
    const attempt = this.inFlight.get(sequence)
    if (!attempt || attempt.isHeard) return
    const isStart = event === 'attempt.started' || event === 'attempt.heartbeat'
    const startIsLate = this.dependencies.typeConfigOf(attempt.type)?.events === 'outcomes'
    const ranMsMax = isStart ? (startIsLate ? LATE_START_MS : 0) : (duration_ms ?? Infinity)
    this.windowOf(attempt.type).noteHeard(sequence, { isStart, ranMsMax }, this.instant.uptimeMs)
    this.inFlight.markHeard(attempt)
    this.countStartOf(attempt)
  }

  /** The attempt has ended, or has been given up. */
  noteEnded(sequence: number): void {
    const attempt = this.inFlight.get(sequence)
    if (!attempt) return
    const { type, key, isHeard } = attempt
    this.inFlight.remove(attempt)
    this.windowOf(type).forget(sequence)
    // A worker may have started it all the same.
    if (!isHeard) this.countStartOf(attempt)
    // A key with settings of its own may have lost its limit during this very step.
    if (this.keys.limitsOf(type, key).concurrency < Infinity || this.settingsWatch.isBehind) this.keys.update(type, key)
  }

  /** Fills in the view's `waiting_for` at the end of the step, unless the run is dispatched by then. */
  explainWait(view: JobView, type: string, position: RowPosition): void {
    this.keys.update(type, tenantKeyOf(view.job_id))
    this.waitingViews.push({ view, type, position })
  }

  /** Returns the keys that must be loaded before `release`. */
  beginRelease(): TypedKey[] {
    let room = WOKEN_KEYS_MAX
    for (const { type, priority, keys } of this.readyLines()) {
      const woken = priority || room <= 0 ? [] : keys(room)
      for (const key of woken) this.keys.update(type, key)
      room -= woken.length
    }
    return this.keys.unloaded()
  }

  /** Takes the runs to dispatch out of their queues. Types share the budget evenly. */
  release(budget: Budget): RowPosition[] {
    const { now, uptimeMs } = this.instant
    this.keys.applyUpdates()
    const released: RowPosition[] = []
    const types = this.beginSending()
    let { rows, bytes } = budget
    for (const [index, { type, lines, room }] of types.entries()) {
      if (rows <= 0 || bytes <= 0) break
      const release = this.releaseOf(type)
      const share = { rows: rows / (types.length - index), bytes: bytes / (types.length - index) }
      for (const entry of release.take(lines, room, share, now, uptimeMs)) {
        released.push(entry.position)
        rows--
        bytes -= entry.bytes
      }
      this.types.delete(type)
      this.types.set(type, release)
    }
    this.fillInWaits(released)
    return released
  }

  drainChanges(): PacingChanges {
    return { ...this.keys.drainChanges(), turns: this.lines.drainChanges(), inFlight: this.inFlight.drainChanges() }
  }

  private fillInWaits(released: readonly RowPosition[]): void {
    if (this.waitingViews.length === 0) return
    const sequences = new Set(released.map(({ sequence }) => sequence))
    for (const { view, type, position } of this.waitingViews.splice(0)) {
      if (sequences.has(position.sequence)) continue
      noteKeyWait(view, this.keys.waitOf(this.keys.get(type, tenantKeyOf(view.job_id))!))
    }
  }

  private countStartOf({ type, key }: InFlightAttempt): void {
    const { rate } = this.keys.limitsOf(type, key)
    if (!rate) return
    this.keys.update(type, key, (pacedKey) => {
      countStart(pacedKey.record, rate, this.instant.now)
      pacedKey.isChanged = true
    })
  }

  private readyLines(): ReadyLine[] {
    return this.lines.ready().filter(({ type }) => !this.dependencies.isPaused(type))
  }

  /** The lines that have keys to serve. The type that was served longest ago comes first. */
  private linesByType(): Map<string, ReadyLine[]> {
    const lines = this.readyLines().filter(({ priority }) => priority)
    for (const { type } of lines) this.releaseOf(type)
    const byType = new Map(Array.from(this.types.keys(), (type): [string, ReadyLine[]] => [type, []]))
    for (const line of lines) byType.get(line.type)!.push(line)
    for (const [type, { length }] of byType) if (length === 0) byType.delete(type)
    return byType
  }

  private surveyOf(type: string, lines: readonly ReadyLine[]): Survey {
    const survey = this.releaseOf(type).survey(lines, this.instant.now, this.instant.uptimeMs)
    return this.isPaced(type) && this.isFull(type) ? { ...survey, priorities: [] } : survey
  }

  /** The types that have work now. */
  private beginSending(): Sending[] {
    return [...this.linesByType()].flatMap(([type, lines]): Sending | [] => {
      if (!this.isPaced(type)) return { type, lines, room: null }
      const { priorities, hasOtherWork } = this.surveyOf(type, lines)
      const room = Math.min(this.windowOf(type).beginSending(priorities, this.instant.uptimeMs), this.permitCount(type))
      return room > 0 || hasOtherWork ? { type, lines, room } : []
    })
  }

  private isPaced(type: string): boolean {
    return isPaced(this.dependencies.typeConfigOf(type))
  }

  private needsPermits(type: string): boolean {
    return this.dependencies.typeConfigOf(type)?.needsPermits === true
  }

  private permitCount(type: string): number {
    return this.needsPermits(type) ? this.windowOf(type).permitCount(this.instant.uptimeMs) : Infinity
  }

  /** A type that has nothing in flight may always send, so that no other type can stop it. */
  private isFull(type: string): boolean {
    return this.inFlight.count >= this.dependencies.rowsMax() && this.inFlight.countOf(type) > 0
  }

  private releaseOf(type: string): TypeRelease {
    const { keys, inFlight, dependencies } = this
    let release = this.types.get(type)
    if (!release) {
      release = new TypeRelease(type, dependencies.windows.of(type), { keys, inFlight, judge: dependencies.judge })
      this.types.set(type, release)
    }
    return release
  }
}
