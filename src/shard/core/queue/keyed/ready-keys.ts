import { PRIORITIES, type Priority } from '../../../../model/key-settings'
import { STUCK_KEY_MS } from '../../../../model/live-config'
import { TIME_MAX } from '../../../../model/time/time'
import { Timetable, type TimetableChanges } from '../lanes/timetable'
import type { LaneRecord } from '../rows'
import type { Hold, KeyLimits } from './key-limits'
import { rateForgottenAt } from './key-rate'
import type { PacedKey } from './paced-key'
import type { KeyRecord, KeyWakeup, Line } from './state'

const STUCK_KEYS_NAMED_MAX = 20

/** About what a turn takes in memory. */
export function keyWakeupBytes({ key }: KeyWakeup): number {
  return key.length + 240
}

export function splitLineName(name: string): { line: Line; type: string } {
  const space = name.indexOf(' ')
  return { line: name.slice(0, space) as Line, type: name.slice(space + 1) }
}

/** The keys of one line whose time has come, in order. */
export interface ReadyLine {
  type: string
  /** Null if the keys are there to be looked at again, and not to be served. */
  priority: Priority | null
  keys: (countMax: number) => string[]
  /** If some are not in memory, this also counts the line's keys whose time has not come. */
  keyCount: number
}

/**
 * Says when each key must next be looked at. A line is a lane of a timetable, so only its front is in memory, and a key
 * costs nothing until its time has come. A key that has been served goes to the back, with the present time.
 */
export class ReadyKeys {
  readonly timetable: Timetable<KeyWakeup>
  /** By type. A stuck key's turn is at the end of time, and so never in memory. */
  private readonly stuckKeys = new Map<string, Set<string>>()

  constructor(lanes: readonly LaneRecord[], now: number, nextSequence: () => number) {
    this.timetable = new Timetable(lanes, now, nextSequence, () => undefined)
  }

  ready(): ReadyLine[] {
    return Array.from(this.timetable.readyLanes(), ({ record, ready, storedFrom }) => {
      const { line, type } = splitLineName(record.name)
      const keys = (countMax: number): string[] => {
        const found: string[] = []
        for (const { row } of ready.values()) if (found.push(row.key) >= countMax) break
        return found
      }
      const keyCount = storedFrom && storedFrom.fireAt <= this.timetable.now ? record.rowCount : ready.size
      return { type, priority: line === 'held' || line === 'stuck' || record.isForcedDue ? null : line, keys, keyCount }
    })
  }

  /** By type: how many keys are in a line. */
  counts(line: Line): Map<string, number> {
    const counts = new Map<string, number>()
    for (const { name, rowCount } of this.timetable.records()) {
      const { line: other, type } = splitLineName(name)
      if (other === line) counts.set(type, (counts.get(type) ?? 0) + rowCount)
    }
    return counts
  }

  someStuckKeys(type: string): string[] {
    return [...(this.stuckKeys.get(type) ?? [])]
  }

  /** Has the keys of some lines looked at again, whatever their times. Call it between steps. */
  wake(isWanted: (line: Line, type: string) => boolean): void {
    for (const name of [...this.timetable.names.keys()]) {
      const { line, type } = splitLineName(name)
      if (isWanted(line, type)) this.timetable.makeAllDue(name)
    }
  }

  /** Gives a key the turns that its runs and limits call for. A turn that is still right keeps its place. */
  place(key: PacedKey, limits: KeyLimits, hold: Hold | null): void {
    const { timetable } = this
    const { now } = timetable
    const wanted = wantedTurns(key, limits, hold, now)
    const turns: KeyRecord['turns'] = []
    for (const turn of key.record.turns) {
      const { line, position } = turn
      const at = wanted.get(line) ?? Infinity
      const isRight = at <= now ? position.fireAt <= now : position.fireAt === at
      const isUsedUp = line !== 'held' && line !== 'stuck' && key.servedCounts[line] >= limits.weight
      if (isRight && !isUsedUp && !timetable.isAllDueAt(position)) {
        turns.push(turn)
        wanted.delete(line)
      } else {
        timetable.remove(position)
        key.isChanged = true
      }
    }
    for (const [line, at] of wanted) {
      const [position, row] = [timetable.reserve(`${line} ${key.type}`, at), { key: key.name }]
      timetable.add({ position, row, bytes: keyWakeupBytes(row) })
      turns.push({ line, position })
      if (line !== 'held' && line !== 'stuck') key.servedCounts[line] = 0
      key.isChanged = true
    }
    key.record.turns = turns
    this.noteIfStuck(key)
  }

  /** A turn that was given and used in the same step is never written. */
  drainChanges(): TimetableChanges<KeyWakeup> {
    const changes = this.timetable.drainChanges()
    const removed = new Map(changes.removed.map((position) => [position.sequence, position]))
    const added = changes.added.filter(({ position }) => !removed.delete(position.sequence))
    return { ...changes, added, removed: [...removed.values()] }
  }

  private noteIfStuck({ type, name, record }: PacedKey): void {
    const names = this.stuckKeys.get(type)
    if (record.turns[0]?.line !== 'stuck') names?.delete(name)
    else if ((names?.size ?? 0) < STUCK_KEYS_NAMED_MAX) this.stuckKeys.set(type, (names ?? new Set<string>()).add(name))
  }
}

/** A key's place in a priority's line does not depend on any setting. So a change of settings wakes only held keys. */
function wantedTurns(key: PacedKey, limits: KeyLimits, hold: Hold | null, now: number): Map<Line, number> {
  const { record } = key
  const turns = new Map<Line, number>()
  const [failed] = record.failedRuns
  if (failed) {
    const stuckAt = failed.failedAt + STUCK_KEY_MS
    return stuckAt > now ? turns.set('held', stuckAt) : turns.set('stuck', TIME_MAX)
  }
  if (key.queues.size === 0) {
    const forgottenAt = Math.max(record.hold?.until ?? 0, limits.rate ? rateForgottenAt(record, limits.rate) : 0)
    return forgottenAt > now ? turns.set('held', forgottenAt) : turns
  }
  // The end of an attempt wakes its key, so a key that waits for that needs no turn.
  if (hold) return hold.endsWithAttempt ? turns : turns.set('held', hold.until)
  for (const priority of PRIORITIES) {
    const queue = key.firstQueueOf(priority)
    if (queue) turns.set(priority, queue.from.fireAt)
  }
  return turns
}
