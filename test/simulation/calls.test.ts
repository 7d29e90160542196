// A waiter that is sent together with a job in its `after`, under ids that have been used before.
import { LIMITS } from '../../src/model/limits'
import { CallStory, without } from './call-story'

const stepOf = (payload) => ({ type: 't', payload })
const waiterOf = (payload) => ({ type: 't', payload, after: ['step'] })
const roundOf = (payload) => ({ step: stepOf(payload), waiter: waiterOf(payload) })

let story
const resultsOf = (jobId) => story.executionsOf(jobId).map(({ results }) => JSON.parse(results.step))
const roundsOf = (jobId) => story.executionsOf(jobId).map(({ payload, results }) => [payload, results.step].map(Number))

beforeEach(() => void (story = new CallStory()))

describe("while a step's first run is open", () => {
  beforeEach(() => story.sendAll({ step: stepOf(1) }))

  test("that run's success does not count while the step's command has not come", async () => {
    const { step, waiter } = story.tie(roundOf(2))
    await story.sendAll({ waiter })
    await story.succeed('step', 'old')
    expect(await story.waitOf('waiter')).toMatchObject({ missing: ['step'] })
    await story.sendAll({ step })
    await story.succeed('step', 'new')
    expect(resultsOf('waiter')).toEqual(['new'])
  })

  test('a step that schedules itself again does not stand in for its lost command', async () => {
    await story.sendAll({ waiter: story.tie(roundOf(2)).waiter })
    await story.succeed('step', 'old', { follow_ups: [{ job_id: 'step', ...stepOf(1) }] })
    await story.succeed('step', 'old')
    expect(resultsOf('waiter')).toEqual([])
  })
})

describe("after a step's first run", () => {
  beforeEach(async () => {
    await story.sendAll({ step: stepOf(1) })
    await story.succeed('step', 'old')
  })

  async function expectNewResultAfter(commands) {
    expect(resultsOf('waiter')).toEqual([])
    await story.sendAll(commands)
    await story.succeed('step', 'new')
    expect(resultsOf('waiter')).toEqual(['new'])
  }

  test('more waiters than a finished job keeps go on when the command changes nothing', async () => {
    const ids = Array.from({ length: 5 * LIMITS.waitersShown }, (_, index) => `waiter-${index}`.padEnd(250, '.'))
    const { step, ...waiters } = story.tie({
      step: stepOf(1),
      ...Object.fromEntries(ids.map((id) => [id, waiterOf(1)])),
    })
    await story.sendAll(waiters)
    await story.sendAll({ step: { op: 'update', payload: 2 } })
    expect(ids.flatMap(resultsOf)).toEqual([])
    await story.sendAll({ step })
    expect(ids.flatMap(resultsOf)).toEqual(ids.map(() => 'old'))
  })

  test('a waiter stays through the deletion of its job', async () => {
    const { step, waiter } = story.tie(roundOf(1))
    await story.sendAll({ waiter })
    await story.sendAll({ step: { op: 'delete' } })
    await expectNewResultAfter({ step })
  })

  test('a refused command fails the waiter after an hour, and correcting it revives that', async () => {
    await story.sendAll(story.tie({ ...roundOf(2), step: { ...stepOf(2), if_version: 7 } }))
    await story.wait('61m')
    expect(story.events().findLast(({ event }) => event === 'run.cancelled')).toMatchObject({
      job_id: 'waiter',
      error: expect.stringMatching(/"step" was sent with this one, but its command was refused/),
    })
    await expectNewResultAfter({ step: stepOf(2) })
  })

  test.each([{ op: 'create' }, { if_version: 0 }])(
    'a step that is refused for %j holds up no waiter',
    async (condition) => {
      await story.sendAll(story.tie({ ...roundOf(2), step: { ...stepOf(2), ...condition } }))
      expect(resultsOf('waiter')).toEqual(['old'])
    },
  )

  test.each([[['waiter', 'step']], [['step', 'waiter']]])(
    'a call with if_version may be sent again: %j',
    async (order) => {
      for (let count = 0; count < 2; count++) {
        const call = story.tie({ ...roundOf(2), step: { ...stepOf(2), if_version: 1 } })
        for (const jobId of order) await story.sendAll({ [jobId]: call[jobId] })
      }
      await expectNewResultAfter({})
    },
  )

  test('a waiter that is sent again unchanged waits for the new run too', async () => {
    const late = { ...waiterOf(1), delay: '1m' }
    await story.sendAll({ waiter: late })
    const { step, waiter } = story.tie({ step: stepOf(2), waiter: late })
    await story.sendAll({ waiter })
    await story.wait('1m')
    await expectNewResultAfter({ step })
  })

  test('a waiter that is changed by itself goes on expecting the command', async () => {
    const { step, waiter } = story.tie(roundOf(2))
    await story.sendAll({ waiter })
    await story.sendAll({ waiter: waiterOf(3) })
    await expectNewResultAfter({ step })
  })

  test("an earlier round's command that comes late does not stand in", async () => {
    const [first, second] = [story.tie(roundOf(1)), story.tie(roundOf(2))]
    await story.sendAll({ waiter: second.waiter })
    await story.sendAll({ step: first.step })
    await expectNewResultAfter({ step: second.step })
  })

  test('a waiter that is sent again by itself takes the step of a round that it has missed', async () => {
    await story.sendAll({ waiter: story.tie(roundOf(2)).waiter })
    await story.sendAll({ step: story.tie(roundOf(3)).step })
    await story.succeed('step', 3)
    expect(roundsOf('waiter')).toEqual([])
    await story.sendAll({ waiter: waiterOf(3) })
    expect(roundsOf('waiter')).toEqual([[3, 3]])
  })

  test.each([{ op: 'update', payload: 2 }, null])(
    'a held waiter that gets %j reads all outcomes afresh',
    async (command) => {
      const roundOf = (payload) => ({
        step: stepOf(payload),
        other: stepOf(payload),
        waiter: { ...waiterOf(1), after: ['step', 'other'] },
      })
      await story.sendAll(story.tie(roundOf(1)))
      await story.sendAll(without(story.tie(roundOf(2)), 'waiter'))
      await story.succeed(['step', 'other'], 'new')
      await story.sendAll({ waiter: command ?? roundOf(1).waiter })
      expect(resultsOf('waiter')).toEqual(['new'])
    },
  )

  test('without stand_ins, only a command of the call will do', async () => {
    await story.sendAll({ waiter: { ...waiterOf(2), sent_with: { call: 'second', after: ['step'] } } })
    await story.sendAll({ step: stepOf(1) })
    await expectNewResultAfter({ step: { ...stepOf(2), sent_with: { call: 'second', waiters: ['waiter'] } } })
  })

  test('a follow-up does not take the old result of one that is refused', async () => {
    await story.sendAll({ plan: { type: 't' } })
    const follow_ups = [
      { job_id: 'step', type: 't', delay: 'soon' },
      { job_id: 'waiter', ...waiterOf(2) },
    ]
    await story.succeed('plan', null, { follow_ups })
    expect(await story.job('waiter')).toMatchObject({ status: 'PENDING', waiting_for: { missing: ['step'] } })
  })
})

describe('while a waiter of the first round waits', () => {
  const manyOf = (payload) =>
    Object.fromEntries(Array.from({ length: LIMITS.afterJobs }, (_, index) => [`other-${index}`, waiterOf(payload)]))

  beforeEach(() => story.sendAll(story.tie({ ...roundOf(1), waiter: { ...waiterOf(1), command_id: 'own' } })))

  test.each([
    ['is held up', {}, ({ waiter }) => waiter],
    ['is refused, and then corrected by itself', { if_version: 7 }, () => waiterOf(2)],
  ])('it does not run on the new result if its own command %s', async (_, spoiled, remedy) => {
    const call = story.tie({ ...roundOf(2), waiter: { ...waiterOf(2), ...spoiled } })
    await story.sendAll(spoiled.if_version ? call : { step: call.step })
    await story.succeed('step', 2)
    expect(await story.waitOf('waiter')).toMatchObject({ reason: 'call', own_command: true })
    await story.sendAll({ waiter: remedy(call) })
    expect(roundsOf('waiter')).toEqual([[2, 2]])
  })

  test('it is held too if the call has too many waiters to list', async () => {
    const { waiter, ...rest } = story.tie({ ...roundOf(2), ...manyOf(2) })
    expect(rest.step.sent_with.waiters).toBe('all')
    await story.sendAll(rest)
    await story.succeed('step', 2)
    expect([roundsOf('other-0'), roundsOf('waiter')]).toEqual([[[2, 2]], []])
    await story.sendAll({ waiter })
    expect(roundsOf('waiter')).toEqual([[2, 2]])
  })

  test('it goes on if only the lost part of a large call is sent again', async () => {
    await story.sendAll({ waiter: story.tie({ ...roundOf(2), ...manyOf(2) }).waiter })
    await story.sendAll(story.tie({ step: stepOf(2), ...manyOf(2), last: waiterOf(2) }))
    await story.succeed('step', 2)
    expect(roundsOf('waiter')).toEqual([[2, 2]])
  })

  test.each([
    ['small', {}],
    ['large', manyOf(2)],
  ])('it takes the new result if it is no part of a %s call', async (_, more) => {
    await story.sendAll(story.tie({ step: stepOf(2), other: waiterOf(2), ...more }))
    await story.succeed('step', 2)
    expect(roundsOf('waiter')).toEqual([[1, 2]])
  })

  test.each([{ command_id: 'own' }, { op: 'create', payload: 2 }, { if_version: 7 }])(
    'it takes the new result if its command leaves it as it is, for %j',
    async (more) => {
      await story.sendAll(story.tie({ step: stepOf(2), waiter: { ...waiterOf(1), ...more } }))
      await story.succeed('step', 2)
      expect(roundsOf('waiter')).toEqual([[1, 2]])
    },
  )

  test('its own call does not let it go just because a deleted step has had it', async () => {
    const { world } = story
    const inbox = world.broker.partition({ topic: world.names.inbox, partition: world.shardOf('step') })
    inbox.isLeaderless = true
    await story.sendAll(story.tie(roundOf(2)))
    await story.sendAll({ step: { op: 'delete' } })
    await story.sendAll({ step: story.tie(roundOf(3)).step })
    await story.succeed('step', 3)
    inbox.isLeaderless = false
    await story.wait('3s')
    expect(await story.waitOf('waiter')).toMatchObject({ reason: 'call' })
  })

  test("it stays held through a late copy of the first round's command, and says so while it is paused", async () => {
    const [first, second] = [1, 2].map((payload) =>
      story.tie({ ...roundOf(payload), step: { ...stepOf(payload), command_id: `id-${payload}` } }),
    )
    for (const commands of [first, { step: second.step }, { step: first.step }]) await story.sendAll(commands)
    await story.succeed('step', 2)
    await story.sendAll({ waiter: { op: 'pause' } })
    expect(await story.job('waiter')).toMatchObject({ status: 'PAUSED', waiting_for: { reason: 'call' } })
  })

  test('it goes on if it has had its command, and is made anew before the step has had its own', async () => {
    const { step, waiter } = story.tie(roundOf(2))
    for (const command of [waiter, { op: 'delete' }, waiterOf(3)]) await story.sendAll({ waiter: command })
    await story.sendAll({ step })
    await story.succeed('step', 2)
    expect(roundsOf('waiter')).toEqual([[3, 2]])
  })

  test('it goes on if a call that changes nothing loses its command', async () => {
    await story.sendAll({ step: story.tie(roundOf(1)).step })
    await story.succeed('step', 1)
    expect(roundsOf('waiter')).toEqual([[1, 1]])
  })

  test('it goes on if a call that has failed lands in the middle of its retry', async () => {
    const [failed, retried] = [story.tie(roundOf(2)), story.tie(roundOf(2))]
    for (const commands of [{ waiter: retried.waiter }, { step: failed.step }, { step: retried.step }]) {
      await story.sendAll(commands)
    }
    await story.succeed('step', 2)
    expect(roundsOf('waiter')).toEqual([[2, 2]])
  })
})

test('a step that is sent unchanged passes the hold on to a waiter whose own command is missing', async () => {
  const chainOf = (payload) => ({
    first: stepOf(payload),
    step: { type: 't', after: ['first'] },
    waiter: waiterOf(payload),
  })
  await story.sendAll(story.tie(chainOf(1)))
  const { waiter, ...rest } = story.tie(chainOf(2))
  await story.sendAll(rest)
  for (const jobId of ['first', 'step']) await story.succeed(jobId, 2)
  await story.sendAll({ waiter })
  expect(roundsOf('waiter')).toEqual([[2, 2]])
})

test.each([
  ['a delete that found nothing', [{ op: 'delete' }, { ...stepOf(1), op: 'create' }], false],
  ['a lost command that was sent again by itself', [null, stepOf(1)], true],
])('%s holds up no waiter of a new job', async (_, [inCall, later], isWaiterFirst) => {
  const { world } = story
  const { step, waiter } = story.tie({ step: inCall ?? later, waiter: waiterOf(1) })
  await story.wait('1s')
  const inbox = world.broker.partition({ topic: world.names.inbox, partition: world.shardOf('step') })
  inbox.isLeaderless = true
  if (isWaiterFirst) await story.sendAll({ waiter })
  if (inCall) await story.sendAll({ step })
  await story.sendAll({ step: later })
  if (!isWaiterFirst) await story.sendAll({ waiter })
  inbox.isLeaderless = false
  await story.wait('3s')
  await story.succeed('step', 1)
  expect(story.executionsOf('waiter')).toHaveLength(1)
})
