import { MINUTE_MS } from '../../../../model/time/duration'
import { FadingCount } from './fading-count'

/** The topic holds about what a worker takes in this time. */
const QUEUE_MS = 250
/**
 * A window that holds less than a round trip's work would shrink with each trip. So the time above is longer if the
 * server's steps are slow, or if even the worker's quickest report was. A busy worker looks like a distant one, which is
 * why its reports count only up to a limit.
 */
const ROUND_TRIP = { perStep: 3, perQuickestReport: 1.5, byReportsMaxMs: 650 }
/** Executions count this many times if the worker has promptly taken all that there were, since it could take more. */
const HUNGRY_WEIGHT = 4
/** A smaller window only doubles. A worker with a slot or two would otherwise be sent seconds of work at its start. */
const HUNGRY_SIZE_MIN = 4
/** An execution that has waited this long has waited for a slot, and not for Kafka. */
const LONG_MS = 1000
/** After a long wait, the window is kept to a second's work for this many periods. The rate is taken over `averageMs`. */
const FULL = { periods: 2, averageMs: 5000 }
/** After this much silence one more execution is sent. A worker that reports no starts is silent while it works. */
const FIRST_PROBE_MS = { withStarts: 5000, otherwise: 1000, max: MINUTE_MS }

interface Sent {
  atMs: number
  /** The window's size at that time. With 1, the time until the first report includes little waiting on the topic. */
  size: number
}

/** What one shard has sent to one partition of a type's topic. */
export interface RunPartition {
  readonly index: number
  readonly shard: number
  /** That of the worker which reads the partition. */
  window: Window
  /** By sequence number, in the order of dispatch: the executions that no report shows to have been taken. */
  readonly untaken: Map<number, Sent>
  takenSinceSent: number
  /** Attempts that have been dispatched and have not ended. */
  inFlightCount: number
}

/** The first report about an execution. */
export interface FirstReport {
  isStart: boolean
  /** The attempt had run for at most this long when it was reported. */
  ranMsMax: number
}

/**
 * How many of a paced type's executions a server may have waiting on the topic for one worker. Nothing can overtake
 * there, so there should be just enough to keep the worker busy. Times are uptimes.
 *
 * A worker reads a partition in order, so a report about one execution shows that all earlier ones there have been
 * taken. The window is one more than the worker has lately taken in a quarter of a second. While it keeps up, the window
 * grows fourfold with each round trip. When it is full, the window shrinks to the rate at which its slots come free.
 *
 * A worker that sends only results is heard of when its handler has ended. For such a worker the quarter of a second
 * is extended by the time that an attempt takes, or its running attempts would use the window up.
 */
export class Window {
  readonly partitions = new Set<RunPartition>()
  /** By shard: how many turns other shards have had while it waited. */
  readonly missedTurns = new Map<number, number>()
  /** The shards that had room when one behind them went first. Each may still send one execution. */
  readonly owedShards = new Set<number>()
  /** False while the partitions are not known to have a worker. */
  hasWorker = false
  /** When one more execution may be sent although the window is full, in case those before it were lost. */
  probeAtMs = 0
  /** Whether the worker has promptly taken all that there was, or has not been sent anything yet. */
  isHungry = true
  private readonly taken = new FadingCount()
  private readonly takenOnAverage = new FadingCount()
  private fullUntilMs = 0
  /** How long attempts run before they are first reported on. */
  private reportDelayMs = 0
  /** The least time from sending an execution to hearing that it has been taken. */
  private quickestReportMs = Infinity
  private firstProbeMs = FIRST_PROBE_MS.otherwise
  private probeCount = 0
  /** When the newest of the executions that have been reported on was sent. Null before any report. */
  private newestHeardSentAtMs: number | null = null
  private hasHeardStart = false
  private reportsStartsAtOnce = false
  private hasBeenOvertaken = false

  /** `stepMs` gives how long the server's steps have lately taken. */
  constructor(private readonly stepMs: () => number) {}

  get untakenCount(): number {
    let count = 0
    for (const { untaken } of this.partitions) count += untaken.size
    return count
  }

  get inFlightCount(): number {
    let count = 0
    for (const { inFlightCount } of this.partitions) count += inFlightCount
    return count
  }

  /** The window holds what the worker takes in this time. */
  private get periodMs(): number {
    const byReportsMs = Math.min(ROUND_TRIP.perQuickestReport * this.quickestReportMs, ROUND_TRIP.byReportsMaxMs)
    return Math.max(QUEUE_MS, byReportsMs, ROUND_TRIP.perStep * this.stepMs()) + this.reportDelayMs
  }

  /** Whether executions that look untaken may well be running, for longer than the window allows for. */
  private get hidesLongAttempts(): boolean {
    if (this.newestHeardSentAtMs === null) return this.hasWorker && this.probeCount > 1
    return !this.reportsStartsAtOnce && (this.reportDelayMs >= LONG_MS || this.hasBeenOvertaken)
  }

  size(uptimeMs: number): number {
    const least = this.hidesLongAttempts ? this.partitions.size : 1
    return least + Math.floor(this.taken.at(uptimeMs, this.periodMs))
  }

  /** The silence so far may have been for want of a worker, so it counts afresh. */
  noteWorker(): void {
    if (!this.hasWorker) this.probeCount = 0
    this.hasWorker = true
  }

  /** Call it once for all that a step sends, before `noteSent`. */
  noteTurn(uptimeMs: number): void {
    if (uptimeMs >= this.probeAtMs && this.untakenCount >= this.size(uptimeMs)) this.probeCount++
    this.putOffProbe(uptimeMs)
  }

  noteSent(partition: RunPartition, sequence: number, uptimeMs: number): void {
    partition.untaken.set(sequence, { atMs: uptimeMs, size: this.size(uptimeMs) })
    partition.takenSinceSent = 0
  }

  /** For an execution that an earlier owner of the shard sent. */
  restore(partition: RunPartition, sequence: number, uptimeMs: number): void {
    partition.untaken.set(sequence, { atMs: uptimeMs, size: Infinity })
    this.putOffProbe(uptimeMs)
  }

  noteHeard(partition: RunPartition, sequence: number, { isStart, ranMsMax }: FirstReport, uptimeMs: number): void {
    const sent = partition.untaken.get(sequence)
    const sinceSentMs = uptimeMs - (sent?.atMs ?? uptimeMs)
    const waitedMsMin = sinceSentMs - ranMsMax
    this.hasHeardStart ||= isStart
    this.reportsStartsAtOnce ||= isStart && ranMsMax === 0
    // A slow worker must not be sent probes faster than it takes them.
    const leastProbeMs = FIRST_PROBE_MS[this.hasHeardStart ? 'withStarts' : 'otherwise']
    this.firstProbeMs = Math.min(Math.max(leastProbeMs, 2 * waitedMsMin), FIRST_PROBE_MS.max)
    this.probeCount = 0
    this.putOffProbe(uptimeMs)
    if (!sent) return

    const takenCount = takeUpTo(partition, sequence)
    this.quickestReportMs = Math.min(this.quickestReportMs, waitedMsMin)
    this.isHungry = sinceSentMs < this.periodMs && partition.untaken.size === 0
    const growsFast = this.isHungry && sent.size >= HUNGRY_SIZE_MIN
    // The wait for a first report may have been for the worker to start, which says nothing of its slots.
    if (waitedMsMin > Math.max(LONG_MS, this.periodMs) && this.newestHeardSentAtMs !== null) {
      this.fullUntilMs = uptimeMs + FULL.periods * this.periodMs
    }
    this.countTaken(takenCount, growsFast ? (HUNGRY_WEIGHT - 1) * partition.takenSinceSent : 0, uptimeMs)
    // Time spent on the topic must not count, or a long queue would make the window grow, and so the queue longer.
    const delayMs = Math.min(sinceSentMs, ranMsMax)
    this.reportDelayMs = sent.size === 1 ? delayMs : Math.min(this.reportDelayMs, delayMs)
    if (sent.atMs > (this.newestHeardSentAtMs ?? -Infinity)) {
      this.newestHeardSentAtMs = sent.atMs
      this.dropOvertaken(sent.atMs)
    }
  }

  private countTaken(count: number, bonus: number, uptimeMs: number): void {
    const { taken, takenOnAverage } = this
    const average = takenOnAverage.at(uptimeMs, FULL.averageMs) + count
    takenOnAverage.set(average, uptimeMs)
    // The slots of a full worker often come free together. It will not take as many again for a long time.
    const isFull = uptimeMs < this.fullUntilMs && this.reportDelayMs < QUEUE_MS
    const countMax = isFull ? Math.max((average * 1000) / FULL.averageMs - 1, 1) : Infinity
    taken.set(Math.min(taken.at(uptimeMs, this.periodMs) + count + bonus, countMax), uptimeMs)
  }

  /** An execution that is much older than one which has been taken is running or lost, and must not block the window. */
  private dropOvertaken(heardSentAtMs: number): void {
    for (const { untaken } of this.partitions) {
      for (const [sequence, { atMs }] of untaken) {
        if (atMs > heardSentAtMs - LONG_MS) break
        untaken.delete(sequence)
        this.hasBeenOvertaken = true
      }
    }
  }

  private putOffProbe(uptimeMs: number): void {
    this.probeAtMs = uptimeMs + this.firstProbeMs * 2 ** this.probeCount
  }
}

/** Returns how many executions that shows to have been taken. */
function takeUpTo(partition: RunPartition, sequence: number): number {
  const countBefore = partition.untaken.size
  for (const earlier of partition.untaken.keys()) {
    partition.untaken.delete(earlier)
    if (earlier === sequence) break
  }
  const count = countBefore - partition.untaken.size
  partition.takenSinceSent += count
  return count
}
