import { Client } from '../../src'
import { deploymentTest, http } from '../support/deployment'
import { recordingLogger } from '../support/kafka-tools'
import { until } from '../support/until'

const codeOf = (sending) =>
  sending.then(
    () => 'sent',
    ({ code }) => code,
  )

function otherClient(deployment, options) {
  const { brokers, namespace } = deployment
  const client = new Client({ brokers, namespace, ...options })
  deployment.adopt({ kill: () => client.close() })
  return client
}

deploymentTest("a call with no wait throws for what the namespace's settings decide", async (deployment) => {
  const { client, tools, namespace } = deployment
  const server = await deployment.server('server', { allowTarget: ['out-*'] })
  await client.operations.setCalendar('workdays', { days: 'mon-fri' })
  await client.operations.setType('bill', { paced: false })
  await expect(client.schedule({ type: 'bill', calendar: 'workdys' })).rejects.toThrow(
    'calendar: there is no calendar "workdys": did you mean "workdays"?',
  )
  await expect(client.scheduleMany([{ type: 'bill' }, { type: 'bill', calendar: 'x' }])).rejects.toThrow(
    /^the job at index 1: calendar:/,
  )
  const calls = [
    client.update('a', { calendar: 'workdys' }),
    client.debounce({ jobId: 'a', type: 'bill', delay: '1s', calendar: 'workdys' }),
    client.schedule({ target: { topic: 'secret' }, payload: 1 }),
    client.schedule({ target: { topic: `${namespace}.config` }, payload: 1 }),
    client.schedule({ type: 'bill', priority: 'high' }),
  ]
  expect(await Promise.all(calls.map(codeOf))).toEqual([
    'unknown_calendar',
    'unknown_calendar',
    'forbidden_target',
    'forbidden_target',
    'not_paced',
  ])
  expect(await tools.read(`${namespace}.jobs`)).toEqual([])

  for (const name of ['a', 'b', 'c']) {
    await http(server, 'PUT', `/calendars/${name}`, { days: 'mon' })
    expect(await codeOf(client.schedule({ type: 'bill', calendar: name, delay: '1h' }))).toBe('sent')
  }
})

deploymentTest('a call goes by settings that its client has yet to hear of', async (deployment) => {
  const { client } = deployment
  await deployment.server()
  const { follower } = (await client.transport.connection.connect()).config
  // The client now takes what it has fetched only when it waits for that.
  const takeRecords = follower.takeRecords.bind(follower)
  const readUpTo = follower.readUpTo.bind(follower)
  follower.takeRecords = () => follower.waiters.size > 0 && takeRecords()
  follower.readUpTo = (...range) => (takeRecords(), readUpTo(...range))
  await client.operations.setType('bill', { paced: false })
  expect(await codeOf(client.schedule({ type: 'bill', priority: 'high' }))).toBe('not_paced')
})

deploymentTest('while the settings cannot be read, only a call that they would refuse fails', async (deployment) => {
  const { client } = deployment
  await deployment.server()
  const { config } = await client.transport.connection.connect()
  config.catchUp = () => Promise.reject(new Error('no leader'))
  expect(await codeOf(client.schedule({ type: 'bill', priority: 'high' }))).toBe('sent')
  await expect(client.schedule({ type: 'bill', calendar: 'x' })).rejects.toMatchObject({ name: 'UnavailableError' })
})

deploymentTest('a command that waits for the settings is not overtaken', async (deployment) => {
  await deployment.server()
  await deployment.client.operations.setCalendar('workdays', { days: 'mon-fri' })
  const client = otherClient(deployment)
  await Promise.all([
    client.schedule({ jobId: 'a', type: 'bill', calendar: 'workdays', delay: '1h' }),
    client.pause('a', { wait: true }),
    client.schedule({ jobId: 'b', type: 'bill', calendar: 'workdays', delay: '1h' }),
    client.cancel('b'),
  ])
  expect([(await client.get('a')).status, (await client.get('b')).status]).toEqual(['PAUSED', 'CANCELLED'])
})

deploymentTest('a client logs its own refusals once, also if it closes at once', async (deployment) => {
  await deployment.server()
  const [logger, hookLogger, heard] = [recordingLogger(), recordingLogger(), []]
  const withHook = otherClient(deployment, {
    logger: hookLogger,
    onRejected: ({ code }, command) => heard.push({ code, ...command }),
  })
  await withHook.pause('theirs', { commandId: 'c1' })
  await until(() => heard.length > 0)

  const script = otherClient(deployment, { logger })
  await expect(script.cancel('awaited', { wait: true })).rejects.toThrow('there is no job')
  await script.cancel('mine')
  await script.close()
  expect(logger.entries).toEqual([
    {
      level: 'error',
      message: 'a command for the job "mine" was refused: there is no job "mine"',
      job_id: 'mine',
      code: 'not_found',
    },
  ])
  await withHook.close()
  expect([heard, hookLogger.entries]).toEqual([[{ code: 'not_found', jobId: 'theirs', commandId: 'c1' }], []])
})
