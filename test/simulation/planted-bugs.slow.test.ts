import './no-stacks'
import { AllowList } from '../../src/model/server-settings'
import { Core } from '../../src/shard/core/core'
import { Outbox } from '../../src/shard/core/job/links/messages'
import { DispatchChecks } from '../../src/shard/core/queue/dispatch-checks'
import { InputWaits } from '../../src/shard/core/queue/input-waits'
import { InFlight } from '../../src/shard/core/queue/keyed/in-flight'
import { ReadyKeys } from '../../src/shard/core/queue/keyed/ready-keys'
import { TypeRelease } from '../../src/shard/core/queue/keyed/release'
import { ShardWindow } from '../../src/shard/core/queue/keyed/shard-window'
import { Lane } from '../../src/shard/core/queue/lanes/lane'
import { Leases } from '../../src/shard/core/queue/leases'
import { RunQueue } from '../../src/shard/core/queue/run-queue'
import { Driver } from '../../src/shard/driver/driver'
import { InputBarrier } from '../../src/shard/driver/input-barrier'
import { Lookahead } from '../../src/shard/driver/lookahead'
import { CommandProgress } from '../../src/shard/driver/misplaced/command-progress'
import { MisplacedCommands } from '../../src/shard/driver/misplaced/misplaced-commands'
import { Replica } from '../../src/shard/driver/replica'
import { ReceiptTable } from '../../src/shard/format/receipts'
import { AbortMemory } from '../../src/claiming/abort-memory'
import { ControlState } from '../../src/claiming/control-state'
import { ExecutionSource } from '../../src/claiming/execution-source'
import { PartitionReader } from '../../src/claiming/partition-reader'
import { Broker } from './broker'
import { Disk } from './disk'
import { plantedBug } from './plant'
import { hasRealWorker } from './simulate'

plantedBug('no fencing', {}, () => {
  jest.spyOn(Broker.prototype, 'refuseIfFenced').mockImplementation(() => {})
})

plantedBug('the disk is written before the commit', {}, () => {
  const { complete } = Driver.prototype
  jest.spyOn(Driver.prototype, 'complete').mockImplementation(async function (commit) {
    await Promise.allSettled([this.term.replica.record(commit.batch, this.changelogEnd), commit.endOffsets])
    return complete.call(this, commit)
  })
})

plantedBug('commands that do not wait for misplaced ones', { rule: /^a job's commands apply in the order/ }, () => {
  const { streams } = MisplacedCommands.prototype
  jest.spyOn(MisplacedCommands.prototype, 'streams').mockImplementation(function (...args) {
    return streams.apply(this, args).map((stream) => ({ ...stream, restFromTime: Infinity }))
  })
})

plantedBug(
  'timers that do not wait for misplaced commands',
  { rule: /^a command counts for the runs that are due after it:/ },
  () => {
    jest.spyOn(CommandProgress.prototype, 'update').mockImplementation(function () {
      this.misplacedAppliedUpTo = this.misplacedKnownUpTo = Infinity
    })
  },
)

plantedBug('a store that is trusted though it has a hole', { suits: (seed) => seed % 6 === 1 }, () => {
  jest.spyOn(Disk.prototype, 'home').mockImplementation(Disk.prototype.bareLocation)
})

plantedBug(
  "command ids that only a job's head remembers",
  { rule: /^a repeated command changes nothing:/, suits: (seed) => seed % 3 === 0 },
  () => {
    jest.spyOn(ReceiptTable.prototype, 'rowsFor').mockResolvedValue([])
  },
)

/** The barrier of that topic holds nothing back. */
function removeBarrier(kind) {
  const { update } = InputBarrier.prototype
  jest.spyOn(InputBarrier.prototype, 'update').mockImplementation(function (instant) {
    update.call(this, instant)
    if (this.kind === kind) Object.assign(this, { appliedUpTo: Infinity, knownUpTo: Infinity, assumption: null })
  })
}

plantedBug(
  'timers that do not wait for commands',
  { rule: /^a command counts for the runs that are due after it:/ },
  () => {
    removeBarrier('jobs')
  },
)

plantedBug(
  'timers that do not wait for reports',
  { rule: /^a success counts for the runs that are due after it:/ },
  () => {
    removeBarrier('status')
  },
)

plantedBug('dispatch that ignores calendars', { rule: /^nothing is dispatched while its calendar is closed:/ }, () => {
  const { blockByTime } = DispatchChecks.prototype
  jest.spyOn(DispatchChecks.prototype, 'blockByTime').mockImplementation(function (entry) {
    return blockByTime.call(this, { ...entry, row: { ...entry.row, calendar: null } })
  })
})

const UNWANTED_START = { rule: /^no handler starts for a run that has ended:/, suits: hasRealWorker }

plantedBug("a worker that trusts its group's offsets", UNWANTED_START, () => {
  const { isInDoubt } = PartitionReader.prototype
  jest.spyOn(PartitionReader.prototype, 'isInDoubt').mockImplementation(function (claimed, _, publishedAt) {
    return isInDoubt.call(this, claimed, Infinity, publishedAt)
  })
})

plantedBug('a worker that trusts its memory of aborts', UNWANTED_START, () => {
  jest.spyOn(AbortMemory.prototype, 'mayLack').mockReturnValue(false)
})

plantedBug('a worker that goes on while it is cut off from aborts', UNWANTED_START, () => {
  const { noteCaughtUp } = ControlState.prototype
  jest.spyOn(ControlState.prototype, 'noteCaughtUp').mockImplementation(function (shard) {
    noteCaughtUp.call(this, shard, Infinity)
  })
})

plantedBug(
  'a worker that ignores calendars',
  { rule: /^no handler starts while its calendar is closed:/, suits: hasRealWorker },
  () => {
    jest.spyOn(ExecutionSource.prototype, 'handBackIfClosed').mockReturnValue(false)
  },
)

plantedBug('reading ahead that overlooks a command', { rule: /counts for the runs that are due after it/ }, () => {
  jest.spyOn(Lookahead.prototype, 'mentions').mockReturnValue(false)
})

plantedBug(
  'messages between shards that are applied again',
  { rule: /^[^:]*(follow-up|child|what it waits for)/ },
  () => {
    const { isFirstArrival } = Core.prototype
    jest.spyOn(Core.prototype, 'isFirstArrival').mockImplementation(function (origin) {
      return isFirstArrival.call(this, origin) || !origin.source.includes(':')
    })
  },
)

/** Only these seeds have tenants. */
const hasTenants = (seed) => seed % 4 === 3

plantedBug(
  'attempts in flight that a takeover forgets',
  { rule: /^a key is never over its concurrency:/, suits: hasTenants },
  () => {
    const { add, restore } = InFlight.prototype
    jest.spyOn(InFlight.prototype, 'restore').mockImplementation(() => {})
    jest.spyOn(InFlight.prototype, 'add').mockImplementation(function (row) {
      restore.call(this, row, false)
      add.call(this, row)
    })
  },
)

plantedBug(
  'a rate that does not count executions on the topic',
  { rule: /^a key is never over its rate:/, suits: hasTenants },
  () => {
    const { loadOf } = InFlight.prototype
    jest.spyOn(InFlight.prototype, 'loadOf').mockImplementation(function (type, key) {
      return { ...loadOf.call(this, type, key), unheardCount: 0 }
    })
  },
)

plantedBug('a retry that loses its place', { rule: /^an ordered key runs in order:/, suits: hasTenants }, () => {
  const { placeInKey } = RunQueue.prototype
  jest.spyOn(RunQueue.prototype, 'placeInKey').mockImplementation(function (jobId, slot) {
    const place = slot.place && slot.isRetry ? { ...slot.place, at: slot.startsAt } : slot.place
    return placeInKey.call(this, jobId, { ...slot, place })
  })
})

plantedBug('a key that keeps the front of its line', { rule: /^no key is starved:/, suits: hasTenants }, () => {
  const { place } = ReadyKeys.prototype
  jest.spyOn(ReadyKeys.prototype, 'place').mockImplementation(function (key, limits, hold) {
    place.call(this, key, { ...limits, weight: Infinity }, hold)
  })
  jest.spyOn(TypeRelease.prototype, 'frontOf').mockImplementation((line) => line.keys(1))
})

plantedBug(
  'an execution that is waited for without end',
  { rule: /^no key is held for ever:/, suits: hasTenants },
  () => {
    jest.spyOn(ShardWindow.prototype, 'patienceMs').mockReturnValue(Infinity)
  },
)

plantedBug('lease pages that keep a deleted id', { rule: /^a deleted id is in no row:/ }, () => {
  jest.spyOn(Leases.prototype, 'erase').mockImplementation(() => {})
})

plantedBug('a cursor that skips', {}, () => {
  const { take } = Lane.prototype
  jest.spyOn(Lane.prototype, 'take').mockImplementation(function (entry) {
    take.call(this, entry)
    this.record.cursor = { ...entry.position, fireAt: entry.position.fireAt + 200 }
  })
})

plantedBug('a takeover that does not restore to its marker', {}, () => {
  const { follow } = Replica.prototype
  jest.spyOn(Replica.prototype, 'follow').mockImplementation(async function (target, ...rest) {
    if (target === Infinity) await follow.call(this, target, ...rest)
  })
})

plantedBug('a refusal that is not kept unless its job exists', { rule: /^no refusal is silent:/ }, () => {
  const { finish } = Core.prototype
  jest.spyOn(Core.prototype, 'finish').mockImplementation(function (...args) {
    const effects = finish.apply(this, args)
    return { ...effects, refusals: effects.refusals.filter(({ event }) => event.status !== undefined) }
  })
})

const STALE_OUTCOME = /^a job (never starts before|is cancelled only while) what it waits for/

plantedBug('a waiter that is answered ahead of misplaced commands', { rule: STALE_OUTCOME }, () => {
  jest.spyOn(InputWaits.prototype, 'hasAppliedOnAllPartitions').mockImplementation(function (jobId, time) {
    return this.hasApplied('commands', jobId, time)
  })
})

plantedBug('news that says nothing of its call', { rule: /^a job does not run on what a call has changed/ }, () => {
  const { send } = Outbox.prototype
  jest.spyOn(Outbox.prototype, 'send').mockImplementation(function (jobIds, message) {
    send.call(this, jobIds, message.news?.change ? { ...message, news: { ...message.news, change: null } } : message)
  })
})

plantedBug(
  'a child that does not tell its parent of its command',
  { rule: /^a job waits for a call only while/ },
  () => {
    jest.spyOn(Outbox.prototype, 'tellParentOfArrival').mockImplementation(() => {})
  },
)

plantedBug('a child that hides its change', { rule: /^a job does not run on what a call has changed/ }, () => {
  const { tellParentOfArrival } = Outbox.prototype
  jest.spyOn(Outbox.prototype, 'tellParentOfArrival').mockImplementation(function (parentId, childId, arrival, types) {
    tellParentOfArrival.call(this, parentId, childId, { ...arrival, changedAt: 0 }, types)
  })
})

plantedBug('a waiter that expects no command', { rule: STALE_OUTCOME }, () => {
  const { send } = Outbox.prototype
  jest.spyOn(Outbox.prototype, 'send').mockImplementation(function (jobIds, message) {
    send.call(this, jobIds, message.kind === 'subscribe' ? { ...message, expected: null } : message)
  })
})

plantedBug('a role that allows every type', { rule: /^a role is refused/, suits: (seed) => seed % 7 < 2 }, () => {
  jest.spyOn(AllowList.prototype, 'allows').mockReturnValue(true)
})

plantedBug(
  'a parent that refuses children in silence',
  { rule: /^a parent says/, suits: (seed) => seed % 7 < 2 },
  () => {
    const { finish } = Core.prototype
    jest.spyOn(Core.prototype, 'finish').mockImplementation(function (...args) {
      const effects = finish.apply(this, args)
      return { ...effects, events: effects.events.filter(({ error }) => !error?.includes('not be counted')) }
    })
  },
)

/** Changes each execution that a step publishes. */
function spoilExecutions(spoil) {
  const { finish } = Core.prototype
  jest.spyOn(Core.prototype, 'finish').mockImplementation(function (...args) {
    const effects = finish.apply(this, args)
    for (const { execution } of [...effects.executions.values()].flat()) spoil(execution)
    return effects
  })
}

plantedBug('a checkpoint that is not passed on', { rule: /^an attempt gets the latest checkpoint/ }, () =>
  spoilExecutions((execution) => (execution.checkpoint = undefined)),
)

plantedBug('a callback that is not passed on', { rule: /^each callback ends one wait/ }, () =>
  spoilExecutions((execution) => (execution.callback = undefined)),
)

plantedBug('an alert that is not published', { rule: /^a run is overdue once/ }, () => {
  const { finish } = Core.prototype
  jest.spyOn(Core.prototype, 'finish').mockImplementation(function (...args) {
    const effects = finish.apply(this, args)
    return { ...effects, events: effects.events.filter(({ event }) => event !== 'run.overdue') }
  })
})
