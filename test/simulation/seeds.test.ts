import { Core } from '../../src/shard/core/core'
import { DispatchChecks } from '../../src/shard/core/dispatch-checks'
import { Lane } from '../../src/shard/core/indexes/lane'
import { InFlight } from '../../src/shard/core/pacing/in-flight'
import { Lines } from '../../src/shard/core/pacing/lines'
import { PacedKey } from '../../src/shard/core/pacing/paced-key'
import { TypeRelease } from '../../src/shard/core/pacing/release'
import { Window } from '../../src/shard/core/pacing/window'
import { Driver } from '../../src/shard/driver/driver'
import { InputBarrier } from '../../src/shard/driver/input-barrier'
import { Intake } from '../../src/shard/driver/intake'
import { Lookahead } from '../../src/shard/driver/lookahead'
import { Replica } from '../../src/shard/driver/replica'
import { Broker } from './broker'
import { simulate } from './simulate'

/** How many seeds a planted bug is looked for in. */
const SEARCHED_SEEDS = 200

async function firstFindings(from, count) {
  for (let seed = from; seed < from + count; seed++) {
    const { findings } = await simulate(seed)
    if (findings.length > 0) return { seed, findings }
  }
  return null
}

// Simulated faults throw by the thousand, and mapping their stacks to the source would be most of the cost.
const { stackTraceLimit } = Error
beforeEach(() => void (Error.stackTraceLimit = 0))
afterEach(() => {
  Error.stackTraceLimit = stackTraceLimit
  jest.restoreAllMocks()
})

test('every promise holds in the first 50 seeds', async () => {
  expect(await firstFindings(0, 50)).toBeNull()
})

test.each([1272, 5477, 12749, 15081, 48309, 92183])('seed %d, which once found a fault, holds', async (seed) => {
  expect(await firstFindings(seed, 1)).toBeNull()
})

test.each([14573, 28003, 37733])('seed %d, whose sound history is easy to misjudge, holds', async (seed) => {
  expect(await firstFindings(seed, 1)).toBeNull()
})

test('a seed replays exactly, and another differs', async () => {
  const [first, again, other] = [await simulate(7), await simulate(7), await simulate(8)].map(({ history }) =>
    JSON.stringify(history),
  )
  expect(again).toBe(first)
  expect(other).not.toBe(first)
})

describe('it catches a planted bug:', () => {
  async function expectSoundWithoutBug(seed) {
    jest.restoreAllMocks()
    expect(await firstFindings(seed, 1)).toBeNull()
  }

  async function caught() {
    const found = await firstFindings(0, SEARCHED_SEEDS)
    if (found) await expectSoundWithoutBug(found.seed)
    return found
  }

  test('no fencing', async () => {
    jest.spyOn(Broker.prototype, 'refuseIfFenced').mockImplementation(() => {})
    expect(await caught()).not.toBeNull()
  })

  test('the disk is written before the commit', async () => {
    const { complete } = Driver.prototype
    jest.spyOn(Driver.prototype, 'complete').mockImplementation(async function (commit) {
      await Promise.allSettled([this.term.replica.record(commit.batch, this.changelogEnd), commit.endOffsets])
      return complete.call(this, commit)
    })
    expect(await caught()).not.toBeNull()
  })

  /** As in release 1: the barrier of that topic holds nothing back. */
  function removeBarrier(kind) {
    const { update } = InputBarrier.prototype
    jest.spyOn(InputBarrier.prototype, 'update').mockImplementation(function (instant) {
      update.call(this, instant)
      if (this.kind === kind) Object.assign(this, { appliedUpTo: Infinity, knownUpTo: Infinity, assumption: null })
    })
  }
  const brokenRule = async () => (await caught()).findings[0].split(':')[0]

  test('timers that do not wait for commands', async () => {
    removeBarrier('jobs')
    expect(await brokenRule()).toBe('a command counts for the runs that are due after it')
  })

  test('timers that do not wait for reports', async () => {
    removeBarrier('status')
    expect(await brokenRule()).toBe('a success counts for the runs that are due after it')
  })

  test('dispatch that ignores calendars', async () => {
    const { blockByTime } = DispatchChecks.prototype
    jest.spyOn(DispatchChecks.prototype, 'blockByTime').mockImplementation(function (entry) {
      return blockByTime.call(this, { ...entry, row: { ...entry.row, calendar: null } })
    })
    expect(await brokenRule()).toBe('nothing is dispatched while its calendar is closed')
  })

  test('reading ahead that overlooks a command', async () => {
    jest.spyOn(Lookahead.prototype, 'mentions').mockReturnValue(false)
    expect(await brokenRule()).toMatch(/counts for the runs that are due after it/)
  })

  test('a shard that goes on storing jobs after it has answered an upgrade', async () => {
    jest.spyOn(Intake.prototype, 'mustWaitForUpgrade').mockReturnValue(false)
    expect((await caught()).findings).toContainEqual(expect.stringMatching(/^a job is stored on its own shard/))
  })

  test('messages between shards that are applied again', async () => {
    const { isFirstArrival } = Core.prototype
    jest.spyOn(Core.prototype, 'isFirstArrival').mockImplementation(function (origin) {
      return isFirstArrival.call(this, origin) || !origin.source.includes(':')
    })
    expect(await brokenRule()).toMatch(/follow-up|child|what it waits for/)
  })

  describe('in pacing,', () => {
    async function someSeedBreaks(rule) {
      for (let seed = 3; seed < SEARCHED_SEEDS; seed += 4) {
        const { findings } = await simulate(seed)
        if (!findings.some((finding) => finding.startsWith(`${rule}:`))) continue
        await expectSoundWithoutBug(seed)
        return true
      }
      return false
    }

    test('attempts in flight that a takeover forgets', async () => {
      const { add, restore } = InFlight.prototype
      jest.spyOn(InFlight.prototype, 'restore').mockImplementation(() => {})
      jest.spyOn(InFlight.prototype, 'add').mockImplementation(function (row) {
        restore.call(this, row, false)
        add.call(this, row)
      })
      expect(await someSeedBreaks('a key is never over its concurrency')).toBe(true)
    })

    test('a rate that does not count executions on the topic', async () => {
      const { loadOf } = InFlight.prototype
      jest.spyOn(InFlight.prototype, 'loadOf').mockImplementation(function (type, key) {
        return { ...loadOf.call(this, type, key), unheardCount: 0 }
      })
      expect(await someSeedBreaks('a key is never over its rate')).toBe(true)
    })

    test('a retry that loses its place', async () => {
      jest.spyOn(PacedKey.prototype, 'firstRetryQueue').mockReturnValue(undefined)
      expect(await someSeedBreaks('an ordered key runs in order')).toBe(true)
    })

    test('a key that keeps the front of its line', async () => {
      const { place } = Lines.prototype
      jest.spyOn(Lines.prototype, 'place').mockImplementation(function (key, limits, hold) {
        place.call(this, key, { ...limits, weight: Infinity }, hold)
      })
      jest.spyOn(TypeRelease.prototype, 'frontOf').mockImplementation((line) => line.keys(1))
      expect(await someSeedBreaks('no key is starved')).toBe(true)
    })

    test('an execution that is waited for without end', async () => {
      jest.spyOn(Window.prototype, 'patienceMs').mockReturnValue(Infinity)
      expect(await someSeedBreaks('no key is held for ever')).toBe(true)
    })
  })

  test('a cursor that skips', async () => {
    const { take } = Lane.prototype
    jest.spyOn(Lane.prototype, 'take').mockImplementation(function (entry) {
      take.call(this, entry)
      this.record.cursor = { ...entry.position, fireAt: entry.position.fireAt + 200 }
    })
    expect(await caught()).not.toBeNull()
  })

  test('a takeover that does not restore to its marker', async () => {
    const { follow } = Replica.prototype
    jest.spyOn(Replica.prototype, 'follow').mockImplementation(async function (target, ...rest) {
      if (target === Infinity) await follow.call(this, target, ...rest)
    })
    expect(await caught()).not.toBeNull()
  })
})
