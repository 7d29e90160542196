import { at, Scenario } from './scenario'

test.each([
  ['not paced', {}],
  ['paced', { paced: true }],
])('a due job names the pause that holds it back, on a type that is %s', async (_, settings) => {
  const scenario = new Scenario()
  const { world } = scenario
  const waitAfter = async (duration) => (await scenario.wait(duration), (await scenario.job()).waiting_for)
  world.setType('t', settings)
  world.pauseNamespace(true)
  await scenario.send({ type: 't', run_at: at('10s') })
  expect(await waitAfter('1s')).toBeNull()
  expect(await waitAfter('10s')).toEqual({ reason: 'pause', scope: 'namespace' })
  expect((await scenario.job()).next_run_at).toBe(new Date(at('10s')).toISOString())
  world.pauseType('t', true)
  expect(await waitAfter('1s')).toEqual({ reason: 'pause', scope: 'type' })
  await scenario.send({ op: 'pause' })
  expect(await waitAfter('1s')).toBeNull()
  await scenario.send({ op: 'resume' })
  world.pauseNamespace(false)
  expect(await waitAfter('1s')).toEqual({ reason: 'pause', scope: 'type' })
  world.pauseType('t', false)
  expect([await waitAfter('3s'), (await scenario.job()).status]).toEqual([null, 'QUEUED'])
})

test('an overdue run names the pause that holds it back', async () => {
  const scenario = new Scenario()
  scenario.world.pauseNamespace(true)
  scenario.world.pauseType('u', true)
  for (const [jobId, type] of ['t', 'u', 'u'].entries()) await scenario.send({ type, alert_after: '2s' }, `${jobId}`)
  await scenario.send({ op: 'pause' }, '2')
  await scenario.wait('4s')
  expect(scenario.events().flatMap(({ event, error }) => (event === 'run.overdue' ? error : []))).toEqual([
    'the run is overdue: it waits, since the namespace is paused',
    'the run is overdue: it waits, since its type is paused',
    'the run is overdue: it is paused',
  ])
})
