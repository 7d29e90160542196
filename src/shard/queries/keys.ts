import type { KeyHoldView, WaitingFor } from '../../model/job-view'
import type { TypedKey } from '../../model/key-overrides'
import type { Store } from '../../store/store'
import type { Core } from '../core/core'
import { forgetEndedHolds, viewOfHold } from '../core/queue/keyed/key-limits'
import { PacedKey } from '../core/queue/keyed/paced-key'
import { queueEndKey, queueRowKey } from '../format/keys'
import { readKeyRecords } from '../format/pacing'
import type { QueryState } from './queries'

// What an operator sees of a paced type's keys. No query reads all keys, or all the runs of one.

/** For one queue, and for the whole query: about 3,000 and 50,000 runs. */
const COUNTED_BYTES_MAX = { queue: 256 * 1024, query: 4 * 1024 * 1024 }

export interface KeyState {
  key: string
  /** Runs that are due and have not been dispatched. */
  waiting: number
  /** Attempts that have been dispatched and have not ended. */
  running: number
  hold: KeyHoldView | null
  /** Whether a failed run holds it. `hold` does not say so while the key is paused too. */
  isBlocked: boolean
  /** When its first run was or will be due. */
  firstDueAt?: number
}

export async function readKeyStates(
  { core, store, instant }: QueryState,
  type: string,
  names: string[],
): Promise<KeyState[]> {
  const records = await readKeyRecords(
    store,
    names.map((key) => ({ type, key })),
  )
  const budget = { bytes: COUNTED_BYTES_MAX.query }
  const states: KeyState[] = []
  for (const [index, name] of names.entries()) {
    const key = new PacedKey(type, name, records[index]!)
    states.push({
      key: name,
      waiting: await countDue(store, key, instant.now, budget),
      running: core.keyScheduler.inFlight.loadOf(type, name).count,
      hold: holdViewOf(core, key, instant.now),
      isBlocked: key.record.failedRuns.length > 0,
      firstDueAt: key.nextQueueInOrder()?.from.fireAt,
    })
  }
  return states
}

/** What a due run of the key waits for. */
export async function readKeyWait({ core, store, instant }: QueryState, name: TypedKey): Promise<WaitingFor> {
  const { keys } = core.keyScheduler
  const [record] = await readKeyRecords(store, [name])
  const key = new PacedKey(name.type, name.key, record!)
  forgetEndedHolds(key, keys.limitsOf(key.type, key.name), instant.now)
  return keys.waitOf(key)
}

function holdViewOf({ keyScheduler: { keys } }: Core, key: PacedKey, now: number): KeyHoldView | null {
  forgetEndedHolds(key, keys.limitsOf(key.type, key.name), now)
  const hold = keys.holdOf(key)
  return hold && viewOfHold(key, hold)
}

/**
 * A queue's count includes runs that are not due yet. If it has any, the shorter side of the present is counted. If both
 * sides are too long, or the budget is spent, some of those runs are counted as due.
 */
async function countDue(store: Store, key: PacedKey, now: number, budget: { bytes: number }): Promise<number> {
  const name = { type: key.type, key: key.name }
  const countBetween = async (from: string, to: string): Promise<{ count: number; isComplete: boolean }> => {
    const { rows, isComplete } = await store.scan(from, to, COUNTED_BYTES_MAX.queue)
    // A scan costs about as much as a few rows, even if it finds none.
    budget.bytes -= rows.reduce((sum, row) => sum + row.key.length + row.value.length, 1024)
    return { count: rows.length, isComplete }
  }
  let dueCount = 0
  for (const { id, count, from } of key.record.queues) {
    if (from.fireAt > now) continue
    dueCount += count
    if (key.record.latestAt <= now || budget.bytes <= 0) continue
    const present = queueRowKey(name, id, { fireAt: now + 1, sequence: 0 })
    const due = await countBetween(queueRowKey(name, id, from), present)
    dueCount -= due.isComplete ? count - due.count : (await countBetween(present, queueEndKey(name, id))).count
  }
  return dueCount
}
