import { at, Scenario } from './scenario'

const JOB = { type: 'email' }

/** What the control topic has, like `confirm q1`. An abort shows the number of its execution. */
function controlOf(scenario) {
  const tokens = scenario.executions().map(({ token }) => token)
  return scenario.world
    .records('control')
    .map(({ op, token }) => `${op} ${op === 'abort' ? tokens.indexOf(token) : token}`)
}

const ask = (scenario, question_id, execution) => scenario.report('asked', { question_id, owner: 'asker' }, execution)

test('a shard confirms only an execution that is current and has not started', async () => {
  const scenario = new Scenario()
  await scenario.send(JOB)
  const [first] = scenario.executions()
  await ask(scenario, 'queued')
  await ask(scenario, 'foreign', { ...first, token: 'of another namespace' })
  await scenario.report('started', { owner: 'asker' })
  await ask(scenario, 'running')
  await scenario.report('failed', { owner: 'asker', delay_ms: 0 })
  await ask(scenario, 'superseded', first)
  await ask(scenario, 'retry')
  await scenario.report('succeeded', { owner: 'asker' })
  await ask(scenario, 'ended')
  expect(controlOf(scenario)).toEqual([
    'confirm queued',
    'decline foreign',
    'decline running',
    'decline superseded',
    'confirm retry',
    'decline ended',
  ])
})

test('a confirmation is taken back if another worker ends the attempt, also after a takeover', async () => {
  const scenario = new Scenario()
  await scenario.send(JOB)
  await ask(scenario, 'q')
  await scenario.outage('1s')
  await scenario.report('succeeded', { owner: 'thawed' })
  expect(controlOf(scenario)).toEqual(['confirm q', 'abort 0'])
})

test('a question is not confirmed ahead of a cancel that the shard has yet to read', async () => {
  const scenario = new Scenario()
  const { world } = scenario
  await scenario.send(JOB)
  world.crashAndRestart(scenario.server, 2000)
  const commands = world.broker.partition({ topic: world.names.jobs, partition: 0 })
  commands.isSlow = true
  await scenario.send({ op: 'cancel' })
  await scenario.wait('3s')
  await ask(scenario, 'early')
  commands.isSlow = false
  await scenario.wait('2s')
  await ask(scenario, 'again')
  expect(controlOf(scenario)).toEqual(['postpone early', 'abort 0', 'decline again'])
})

test('a lost attempt is aborted when its run ends', async () => {
  const scenario = new Scenario()
  await scenario.send(JOB)
  await scenario.report('started', { lease_ms: 1000 })
  await scenario.wait('3s')
  expect(controlOf(scenario)).toEqual([])
  await scenario.report('succeeded')
  expect(controlOf(scenario)).toEqual(['abort 0'])
})

test('an execution says when its calendar closes, and one that is handed back runs at the next opening', async () => {
  const scenario = new Scenario()
  await scenario.send({
    ...JOB,
    max_attempts: 1,
    calendar: { timezone: 'UTC', hours: '09:00-09:01, 09:02-09:04', if_closed: 'skip' },
  })
  await scenario.until('61s')
  await scenario.report('snoozed', { delay_ms: 1000, handed_back: true })
  await scenario.until('2m')
  expect(scenario.executions()).toMatchObject([
    { attempt: 1, closes_at: at('1m') },
    { attempt: 1, closes_at: at('4m'), timestamp: expect.closeTo(at('2m'), -3) },
  ])
})
