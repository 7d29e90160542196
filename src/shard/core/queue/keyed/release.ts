import { PRIORITIES, type Priority } from '../../../../model/key-settings'
import type { Budget } from '../lanes/timetable'
import type { BlockedRowTask } from '../rows'
import { leastWorkFirst, PriorityShares } from './fair-order'
import type { InFlight } from './in-flight'
import type { KeyLimits } from './key-limits'
import type { KeyQueue } from './key-queue'
import { countDispatch, countStart } from './key-rate'
import type { PacedKey } from './paced-key'
import type { PacedKeys } from './paced-keys'
import type { ReadyLine } from './ready-keys'
import type { ShardWindow } from './shard-window'
import type { QueueEntry } from './state'

/** How many keys at the front of a line are considered in one step. */
const CANDIDATES = { min: 16, max: 1000 }

/** What may be done with a run that is due, and whose key is free. */
export type Verdict = 'dispatch' | 'wait' | BlockedRowTask['kind']

export interface ReleaseContext {
  keys: PacedKeys
  inFlight: InFlight
  judge: (entry: QueueEntry, isOrdered: boolean) => Verdict
}

export interface Survey {
  /** Those that have an execution to send. */
  priorities: Priority[]
  /** Whether there is work that needs no room in a window: a delayed message, a blocked run, or a key to move. */
  hasOtherWork: boolean
}

interface Candidate {
  key: PacedKey
  limits: KeyLimits
  /** Its attempts in flight, and what it has been given in this step. */
  work: number
}

/** Chooses which of one type's due runs leave their keys' queues. */
export class TypeRelease {
  private readonly shares = new PriorityShares()
  private lastCount = 0
  /** Whether the last step held runs back that will go as soon as reports come, although workers have room for them. */
  isLatencyBound = false
  /** Runs that hold their queues up until their jobs have been looked at. The next step takes these. */
  blocked: BlockedRowTask[] = []

  constructor(
    private readonly type: string,
    readonly window: ShardWindow,
    private readonly context: ReleaseContext,
  ) {}

  /** The keys at the front of a line: more than the next step is likely to serve. */
  frontOf(line: ReadyLine, uptimeMs: number): string[] {
    const wanted = Math.max(Math.ceil(this.window.size(uptimeMs)), 2 * this.lastCount, CANDIDATES.min)
    return line.keys(Math.min(wanted, CANDIDATES.max))
  }

  /** What a step could do with the keys at the front of these lines. */
  survey(lines: readonly ReadyLine[], now: number, uptimeMs: number): Survey {
    const survey: Survey = { priorities: [], hasOtherWork: false }
    for (const line of lines) {
      for (const name of this.frontOf(line, uptimeMs)) {
        const work = this.nextWorkOf(name, line.priority!, now)
        survey.hasOtherWork ||= work === 'other'
        if (work !== 'execution') continue
        survey.priorities.push(line.priority!)
        break
      }
    }
    return survey
  }

  /** `room` is how many executions may be sent, or null if the type is no longer paced. Spends from `budget`. */
  take(lines: readonly ReadyLine[], room: number | null, budget: Budget, now: number, uptimeMs: number): QueueEntry[] {
    const candidates = new Map<string, Candidate>()
    const turns = new Map<Priority, Iterator<QueueEntry>>()
    const workOf = ({ work, limits }: Candidate): number => Math.floor(work / limits.weight)
    for (const priority of PRIORITIES) {
      const line = lines.find((other) => other.priority === priority)
      if (!line) continue
      const inLine = this.frontOf(line, uptimeMs).flatMap((name) => this.candidateOf(name, candidates) ?? [])
      const takeNext = (candidate: Candidate): QueueEntry | null => {
        const entry = this.takeNext(candidate, priority, room !== 0, now)
        if (entry && room !== null) this.countAgainstLimits(candidate, entry, now, uptimeMs)
        return entry
      }
      turns.set(priority, leastWorkFirst(inLine, workOf, takeNext))
    }

    const taken: QueueEntry[] = []
    let roomLeft = room ?? Infinity
    for (const entry of this.shares.merge(turns)) {
      taken.push(entry)
      budget.rows--
      budget.bytes -= entry.bytes
      if ((!isMessage(entry) && --roomLeft <= 0) || budget.rows <= 0 || budget.bytes <= 0) break
    }
    this.lastCount = taken.length
    this.isLatencyBound =
      (roomLeft <= 0 && this.window.isHungry) ||
      [...candidates.values()].some(({ key, limits, work }) => work >= limits.concurrency && key.hasDueRuns(now))
    return taken
  }

  /** Null if the key's next run only waits for inputs or for its topic, so that a step could do nothing about it. */
  private nextWorkOf(name: string, priority: Priority, now: number): 'execution' | 'other' | null {
    const { keys, judge } = this.context
    const key = keys.get(this.type, name)
    if (!key) return 'execution'
    const limits = keys.limitsOf(this.type, name)
    const entry = keys.holdOf(key, limits) ? undefined : dueQueueOf(key, limits, priority, now)?.front[0]
    if (!entry) return 'other'
    const verdict = judge(entry, limits.ordered !== false)
    if (verdict === 'wait') return null
    return verdict === 'dispatch' && !isMessage(entry) ? 'execution' : 'other'
  }

  /** A key that is not in memory keeps its place, and is read before the next step. */
  private candidateOf(name: string, known: Map<string, Candidate>): Candidate | undefined {
    const { keys, inFlight } = this.context
    const key = keys.get(this.type, name)
    if (key && !known.has(name)) {
      known.set(name, { key, limits: keys.limitsOf(this.type, name), work: inFlight.loadOf(this.type, name).count })
    }
    return known.get(name)
  }

  private takeNext(candidate: Candidate, priority: Priority, hasRoom: boolean, now: number): QueueEntry | null {
    const { keys, judge } = this.context
    const { key, limits } = candidate
    keys.touch(key)
    const queue = keys.holdOf(key, limits) ? undefined : dueQueueOf(key, limits, priority, now)
    const entry = queue?.front[0]
    if (!entry) return null
    const verdict = judge(entry, limits.ordered !== false)
    if (verdict !== 'dispatch') {
      if (verdict !== 'wait') this.noteBlocked(queue, limits, now)
      return null
    }
    if (!hasRoom && !isMessage(entry)) return null
    keys.removeRun(key, entry.position)
    key.servedCounts[priority]++
    candidate.work++
    return entry
  }

  private countAgainstLimits({ key, limits }: Candidate, entry: QueueEntry, now: number, uptimeMs: number): void {
    const { sequence } = entry.position
    if (limits.rate) countDispatch(key.record, limits.rate, now)
    if (isMessage(entry)) {
      if (limits.rate) countStart(key.record, limits.rate, now)
      return
    }
    this.context.inFlight.add({ sequence, type: this.type, key: key.name, dispatchedAt: now })
    this.window.noteSent(sequence, uptimeMs)
  }

  private noteBlocked({ front }: KeyQueue, { ordered }: KeyLimits, now: number): void {
    let hasForeign = false
    for (const entry of front) {
      const { position, row } = entry
      const kind = position.place!.orderAt <= now ? this.context.judge(entry, false) : 'wait'
      // Of the jobs that have no key, other shards' lie all among this one's.
      hasForeign ||= kind === 'foreign'
      if (hasForeign && kind !== 'foreign') continue
      if (kind === 'dispatch' || kind === 'wait') return
      this.blocked.push({ kind, jobId: row.jobId, position })
      // An ordered key's later runs wait behind this one, and so keep their order.
      if (ordered && kind === 'closed') return
    }
  }
}

/** A delayed message has no worker, so it is over as soon as it is published. */
function isMessage({ row }: QueueEntry): boolean {
  return row.messageBytes > 0
}

/** The queue that a key is served from when its turn comes in a line. */
function dueQueueOf(key: PacedKey, limits: KeyLimits, priority: Priority, now: number): KeyQueue | undefined {
  const own = key.firstQueueOf(priority)
  if (!own || own.from.fireAt > now) return undefined
  return limits.ordered ? key.nextQueueInOrder() : own
}
