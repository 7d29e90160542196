import { cliFor } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

const wait = { wait: true }
const PAYLOADS = [
  '{"plain":[1,"two",null]}',
  '{\r\n\t"pretty": true\n}',
  '{"b":1.10,"2":1e3,"1":-0,"b":12345678901234567890}',
  '{"<<":{"merged":1}}',
  '{"__proto__":{"a":1}}',
  '"\\u00e9 \\/ \\ud83d \ufffd"',
  '["\u2028 \u0085 \u007f \u00a0 \ufeff 😀", "a: b # c", "\'"]',
  '"007"',
  '1.0',
  `[${'"",\n'.repeat(130_000)}""]`,
]

/** Moves everything to two new namespaces, by both formats, and back into its own. Resolves to the new ones. */
async function moveAll(deployment, server, expectedEnd = { code: 0 }) {
  const cli = cliFor(deployment, server)
  const outcomes = await Promise.all(
    ['export', 'export --format yaml', 'export --format yaml --no-jobs'].map((line) => cli(line.split(' ')).outcome()),
  )
  expect(outcomes).toMatchObject([expectedEnd, expectedEnd, { code: 0 }])
  const [lines, yaml, settings] = outcomes.map(({ stdout }) => stdout)
  const targets = [deployment.sibling(), deployment.sibling()]
  const [importer, applier] = await Promise.all(targets.map(async (target) => cliFor(target, await target.server())))
  await Promise.all([importer(['apply', '-'], settings).output(), applier(['apply', '-'], yaml).output()])
  await importer(['import', '-'], lines).output()
  await cli(['apply', '-'], yaml).output()
  await cli(['import', '-'], lines).output()
  return targets.map(({ client }) => client)
}

deploymentTest('payloads and headers move byte for byte', async (deployment) => {
  const server = await deployment.server()
  const headers = { '<<': 'yes', n: '007', odd: 'a\ufffd: #b' }
  for (const [index, rawPayload] of PAYLOADS.entries()) {
    await deployment.client.schedule({ jobId: `\ufffd-${index}`, type: 't', delay: '1h', rawPayload, headers }, wait)
  }

  for (const client of await moveAll(deployment, server)) {
    for (const [index, rawPayload] of PAYLOADS.entries()) {
      expect(await client.get(`\ufffd-${index}`)).toMatchObject({ rawPayload, headers })
    }
  }
})

deploymentTest('jobs that have moved on since they were scheduled are not refused', async (deployment) => {
  const server = await deployment.server()
  const { client } = deployment
  await deployment.worker({ quick: () => {} })
  await client.schedule({ jobId: 'ranked', type: 'opted-out', priority: 'high', delay: '1h' }, wait)
  await client.operations.setType('opted-out', { paced: false })
  await client.schedule({ jobId: 'ranked-early', type: 'early', priority: 'high', delay: '1h' }, wait)
  await client.operations.setKey('early', 'acme', { concurrency: 2 })
  await client.operations.setType('early', { lead: '1s' })
  await client.schedule({ jobId: 'first', type: 'quick' })
  await client.schedule({ jobId: 'queued', type: 'idle', delay: '1ms', after: ['first'], ifFailed: 'run' })
  await client.schedule({ jobId: 'parent', type: 'idle', children: 1 })
  await client.schedule({ jobId: 'child', type: 'quick', parent: 'parent' })
  const endAt = new Date(Date.now() + 1000)
  await client.batch([
    { jobId: 'over', type: 'idle', every: '1h', startAt: new Date(endAt - 1), endAt },
    { jobId: 'over', op: 'pause' },
  ])
  await deployment.seen({ event: 'run.queued', type: 'idle' }, 2)

  for (const target of await moveAll(deployment, server)) {
    expect(await target.get('ranked')).toMatchObject({ priority: 'normal' })
    expect(await target.get('ranked-early')).toMatchObject({ priority: 'high' })
    expect(await target.get('queued')).toMatchObject({ after: null })
    expect(await target.get('parent')).toMatchObject({ children: 0 })
  }
  expect(await client.get('queued')).toMatchObject({ status: 'QUEUED', attempts: 1, version: 1 })
})

deploymentTest(
  'no unfinished run is dropped without a word, and no job runs that would not have',
  async (deployment) => {
    const server = await deployment.server()
    const { client } = deployment
    const monthly = { every: '1 month', startAt: new Date(), backoff: { delays: ['1d'] } }
    await client.schedule({ jobId: 'doomed', type: 'fine', after: ['fails'] })
    await client.pause('doomed', wait)
    await client.scheduleMany([
      { jobId: 'fails', type: 'declined', maxAttempts: 1 },
      { jobId: 'last', type: 'declined', maxRuns: 1, ...monthly },
      { jobId: 'first', type: 'declined', maxRuns: 3, ...monthly },
      { jobId: 'begun', type: 'fine', maxRuns: 3, every: '1h', startAt: new Date() },
    ])
    await deployment.worker({ fine: () => {}, declined: () => new Error('declined') })
    await Promise.all([deployment.seen({ event: 'run.retrying' }, 2), deployment.seen({ event: 'run.succeeded' })])
    await until(async () => (await client.get('doomed')).dependencies[0].state === 'failed')

    const { code, stdout, stderr } = await cliFor(deployment, server)(['export']).outcome()
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/"first" has an unfinished run[^]*"last" has an unfinished run[^]*lacks 2/),
    ])
    const [begun, doomed] = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
    expect(doomed).toMatchObject({ job_id: 'doomed', after: ['fails'] })
    expect([begun.max_runs, new Date(begun.start_at)]).toEqual([2, (await client.get('begun')).nextScheduledTime])
  },
)

deploymentTest('jobs that wait for each other are named, and the rest is exported', async (deployment) => {
  const server = await deployment.server()
  for (const [jobId, after] of [['a', ['b']], ['b', ['a']], ['c']]) {
    await http(server, 'PUT', `/jobs/${jobId}`, { type: 't', delay: '1h', after })
  }
  const stderr = expect.stringMatching(/"a" is left out: after: these jobs would wait for each other[^]*lacks 2 jobs/)

  for (const target of await moveAll(deployment, server, { code: 1, stderr })) {
    expect([await target.get('a'), await target.get('c')]).toMatchObject([null, { status: 'PENDING' }])
  }
})

deploymentTest('more jobs than apply reads are refused, and no file is written', async (deployment) => {
  const cli = cliFor(deployment, await deployment.server())
  const job = (_, index) => ({ jobId: `big-${index}`, type: 't', delay: '1h', payload: 'x'.repeat(500_000) })
  await deployment.client.scheduleMany(Array.from({ length: 34 }, job))
  await deployment.seen({ event: 'job.scheduled' }, 34)

  expect(await cli(['export', '--format', 'yaml']).outcome()).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('add --no-jobs, and export them as JSON Lines'),
  })
})
