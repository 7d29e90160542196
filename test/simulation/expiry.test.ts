import { at, Scenario } from './scenario'

const JOB = { type: 't', run_at: at('1s'), expire_after: '10s' }

test.each([
  ['queued with no worker', () => {}, ['run.queued']],
  ['of a paused type', (world) => world.pauseType('t', true), []],
  [
    'in a paced backlog',
    (world) => [world.setType('t', { paced: true }), world.config.keys.change('t', 'k', { paused: true })],
    [],
  ],
  ['of a topic that cannot be written', (world) => world.broker.forbidden.add(world.names.run('t')), []],
])('the shard ends a run that is %s', async (_, prepare, before) => {
  const scenario = new Scenario()
  prepare(scenario.world)
  await scenario.send(JOB, '{k}job')
  await scenario.until('10s')
  expect(scenario.news()).toEqual(['job.scheduled', ...before])
  await scenario.until('18s')
  expect(scenario.news()).toEqual(['run.skipped expired'])
  expect((await scenario.job('{k}job')).status).toBe('CANCELLED')
  expect(scenario.world.records('control')).toHaveLength(before.length)
})

test('a run that expired during an outage is never dispatched', async () => {
  const scenario = new Scenario()
  await scenario.send(JOB)
  await scenario.outage('20s')
  expect(scenario.news()).toEqual(['job.scheduled', 'run.skipped expired'])
})

test('an attempt that started in time goes on, even if its start is reported late', async () => {
  const scenario = new Scenario()
  await scenario.send(JOB)
  await scenario.until('13s')
  expect(scenario.executions()).toMatchObject([{ expires_at: at('11s') }])
  await scenario.report('started')
  await scenario.until('30s')
  await scenario.report('succeeded')
  expect(scenario.news()).toEqual(['job.scheduled', 'run.queued', 'run.succeeded'])
})

test('a retry that would come too late fails the run at once, with the last error', async () => {
  const scenario = new Scenario()
  await scenario.send({ ...JOB, backoff: { delays: ['4s', '1m'] } })
  await scenario.until('1s')
  await scenario.report('failed')
  await scenario.until('6s')
  await scenario.report('failed', { error: 'down' })
  expect(scenario.events().at(-1)).toMatchObject({ event: 'run.failed', code: 'expired', error: 'down', attempt: 2 })
  expect(await scenario.job()).toMatchObject({ status: 'FAILED', attempts: 2 })
})

test('a recurring job goes on after an expired run, and a longer expire_after saves a pending one', async () => {
  const scenario = new Scenario()
  scenario.world.pauseType('t', true)
  await scenario.send({ type: 't', cron: '*/20 * * * * *', expire_after: '5s' })
  await scenario.send(JOB, 'saved')
  await scenario.send({ op: 'update', expire_after: '1h' }, 'saved')
  await scenario.until('41s')
  scenario.world.pauseType('t', false)
  await scenario.until('43s')
  expect(scenario.executions().map(({ scheduled_time }) => scheduled_time)).toEqual([at('1s'), at('40s')])
  expect(scenario.events().filter(({ code }) => code === 'expired')).toMatchObject([{ scheduled_time: at('20s') }])
})

test('a failed run that has expired is neither retried nor redriven', async () => {
  const scenario = new Scenario()
  await scenario.send({ ...JOB, max_attempts: 1 })
  await scenario.until('1s')
  await scenario.report('failed')
  await scenario.until('12s')
  scenario.news()
  scenario.world.redrive()
  await scenario.send({ op: 'retry' })
  await scenario.wait('2s')
  expect(scenario.news()).toEqual(['command.rejected conflict'])
})
