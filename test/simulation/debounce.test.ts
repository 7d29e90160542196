import { at, Scenario } from './scenario'

let scenario
beforeEach(() => void (scenario = new Scenario()))

const debounce = (payload, more) => scenario.send({ op: 'debounce', type: 't', delay: '5s', payload, ...more })
const payloads = () => scenario.executions().map(({ payload }) => Number(payload))

test('the job runs once, with the latest payload, a delay after the last command', async () => {
  await debounce(1)
  await scenario.until('4s')
  await debounce(2)
  await scenario.until('20s')
  expect(scenario.executions()).toMatchObject([{ payload: '2', scheduled_time: at('9100ms') }])
})

test('max_wait counts from the first command of each run', async () => {
  for (let second = 0; second < 20; second += 3) {
    if (second > 0) await scenario.until(`${second}s`)
    await debounce(second, { max_wait: '8s' })
    if (second === 9) await scenario.report('succeeded')
  }
  expect(scenario.executions().map(({ scheduled_time }) => scheduled_time)).toEqual([at('8s'), at('17100ms')])
  expect(payloads()).toEqual([6, 15])
})

test('commands during a run make exactly one more, which waits for that run to end, through a failover', async () => {
  await debounce(1)
  await scenario.until('5s')
  await scenario.report('started')
  await debounce(2)
  await debounce(3)
  await scenario.outage('20s')
  expect(payloads()).toEqual([1])
  await scenario.report('succeeded')
  await scenario.wait('1s')
  await scenario.report('succeeded')
  await scenario.wait('1m')
  expect([payloads(), (await scenario.job()).status]).toEqual([[1, 3], 'SUCCEEDED'])
})

test('the same payload after a run makes one more, but a repeat of one command does not', async () => {
  await debounce(1, { command_id: 'first' })
  await scenario.until('5s')
  await scenario.report('succeeded')
  await debounce(1, { command_id: 'first' })
  expect((await scenario.job()).status).toBe('SUCCEEDED')
  await debounce(1)
  await scenario.wait('6s')
  expect(payloads()).toEqual([1, 1])
})

test('a newer payload takes the place of a retry, and a retried failure has the latest payload', async () => {
  await debounce(1, { backoff: { delays: ['1h'] } })
  await scenario.until('5s')
  await scenario.report('failed')
  await debounce(2, { max_attempts: 1 })
  expect(scenario.news().slice(-2)).toEqual(['job.updated', 'run.cancelled debounced'])
  await scenario.wait('5s')
  const failedTime = scenario.executions()[1].scheduled_time
  await scenario.report('failed')
  await debounce(3)
  await scenario.wait('5s')
  await scenario.report('succeeded')
  await scenario.send({ op: 'retry', scheduled_time: failedTime })
  expect(payloads()).toEqual([1, 2, 3, 3])
})

test.each([
  [{ delay: undefined }, 'delay: is required in a debounce'],
  [{ cron: '* * * * *' }, 'cron: has no meaning with the op "debounce"'],
  [{}, 'the job recurs, so it cannot be debounced: use another id, or cancel it first'],
])('%j on a recurring job is rejected', async (more, error) => {
  await scenario.send({ type: 't', every: '1h' })
  await debounce(1, more)
  expect(scenario.events().at(-1)).toMatchObject({ event: 'command.rejected', error })
})
