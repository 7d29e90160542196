import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { CliProcess } from '../support/cli-process'
import { deploymentTest } from '../support/deployment'
import { until } from '../support/until'
import { installed } from './install'

const EXAMPLES = join(__dirname, '../../examples')
const CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd']

/** Each takes lines of a key, a tab and a value, and uses its own default partitioner. */
const PRODUCERS = {
  python: (brokers, topic, codec) => [installed.python(), [join(__dirname, 'produce.py'), brokers, topic, codec]],
  kcat: (brokers, topic, codec) => [
    installed.kcat(),
    ['-P', '-b', brokers, '-t', topic, '-K', '\t', '-Z', '-X', `compression.codec=${codec}`],
  ],
  java: (brokers, topic, codec) => [
    'java',
    [
      '-XX:TieredStopAtLevel=1',
      '-cp',
      installed.kafkaTools(),
      'org.apache.kafka.tools.ConsoleProducer',
      '--bootstrap-server',
      brokers,
      '--topic',
      topic,
      '--compression-codec',
      codec,
      '--reader-property',
      'parse.key=true',
      '--reader-property',
      'null.marker=',
    ],
  ],
}

function produce(deployment, client, kind, codec, records) {
  const input = records.map(([key, value]) => `${key}\t${value ? JSON.stringify(value) : ''}\n`).join('')
  return deployment
    .program(...PRODUCERS[client](deployment.brokers, `${deployment.namespace}.${kind}`, codec), { input })
    .output()
}

for (const client of Object.keys(PRODUCERS)) {
  deploymentTest(`${client} schedules, changes and cancels jobs in every codec`, async (deployment) => {
    await deployment.server()
    await deployment.worker({ echo: ({ payload }) => payload })
    const payload = 'é'.repeat(1000)
    for (const codec of CODECS) {
      await produce(deployment, client, 'jobs', codec, [
        [`run-${codec}`, { type: 'echo', delay: '1h' }],
        [`run-${codec}`, { op: 'update', payload, delay: '0s', if_version: 1, command_id: codec }],
        [`drop-${codec}`, { type: 'echo', delay: '1h' }],
        [`drop-${codec}`, null],
      ])
    }
    await deployment.seen({ event: 'run.succeeded', result: payload }, CODECS.length)
    await deployment.seen({ event: 'job.cancelled' }, CODECS.length)
    const updates = await deployment.seen({ event: 'job.updated' })
    expect(updates.map(({ commandId }) => commandId).sort()).toEqual(CODECS.toSorted())
    const topic = `${deployment.namespace}.jobs`
    const batches = await Promise.all([0, 1, 2, 3].map((partition) => deployment.tools.batches({ topic, partition })))
    expect(new Set(batches.flat().map(({ bytes }) => bytes[22] & 7)).size).toBe(CODECS.length)
  })
}

deploymentTest(
  'misplaced commands and reports apply once and in order, through crashes and added partitions',
  async (deployment) => {
    const { namespace, tools, client } = deployment
    let server = await deployment.serverProcess()
    const topicPartitions = ['jobs', 'status'].map((kind) => ({ topic: `${namespace}.${kind}`, count: 7 }))
    await tools.withKafkajs('admin', (admin) => admin.createPartitions({ topicPartitions }))
    const crash = async () => {
      await server.kill()
      server = await deployment.serverProcess()
    }

    // A command that came twice, or out of turn, would be rejected for its version.
    const ids = Array.from({ length: 40 }, (_, index) => `job-${index}`)
    const round = (version) => ids.map((id) => [id, { type: 'a', delay: '1h', payload: version, if_version: version }])
    for (const from of [0, 150, 300]) {
      const sending = produce(
        deployment,
        'python',
        'jobs',
        'lz4',
        Array.from({ length: 150 }, (_, index) => round(from + index)).flat(),
      )
      if (from > 0) await deployment.seen({ event: 'job.updated' }, from * ids.length)
      await Promise.all([sending, crash()])
    }
    await produce(
      deployment,
      'kcat',
      'jobs',
      'none',
      ids.map((id) => [id, { op: 'update', delay: '0s', if_version: 450 }]),
    )
    await deployment.seen({ event: 'run.queued' }, ids.length)

    const reports = (await tools.readJson(`${namespace}.run.a`)).flatMap(({ job_id, scheduled_time, token }) =>
      ['started', 'succeeded', 'failed'].map((name) => [
        job_id,
        { event: `attempt.${name}`, job_id, scheduled_time, token },
      ]),
    )
    await produce(deployment, 'python', 'status', 'zstd', reports)
    await crash()
    await deployment.seen({ event: 'run.succeeded' }, ids.length)
    expect(deployment.events.filter(({ event }) => ['command.rejected', 'run.retrying'].includes(event))).toEqual([])
    for (const id of ids) {
      expect(await client.get(id)).toMatchObject({ version: 451, payload: 449, history: [{ outcome: 'succeeded' }] })
    }
    expect(new Set((await tools.read(`${namespace}.jobs`)).map(({ partition }) => partition)).size).toBe(7)
  },
)

deploymentTest("the Python worker keeps a key's order, though it knows nothing of keys", async (deployment) => {
  await deployment.server()
  const { client } = deployment
  await client.operations.setType('transcode', { perKey: { ordered: true } })
  const jobIds = [0, 1, 2, 3, 4].map((index) => `{acme}${index}`)
  await client.scheduleMany(
    jobIds.map((jobId, index) => ({ jobId, type: 'transcode', payload: { seconds: index % 2 } })),
  )
  deployment.program(installed.python(), [join(EXAMPLES, 'python', 'worker.py')])
  expect((await deployment.seen({ event: 'run.succeeded' }, 5)).map(({ jobId }) => jobId)).toEqual(jobIds)
})

deploymentTest('the Python examples produce, work, heed a cancel, and report', async (deployment) => {
  await deployment.server()
  const python = (name) => deployment.program(installed.python(), [join(EXAMPLES, 'python', name)])
  const [worker, consumer] = [python('worker.py'), python('status_consumer.py')]
  await python('producer.py').output()
  await consumer.says(/run.succeeded video-1 \{"frames": 75\}/)
  await consumer.says(/run.cancelled video-2/)

  const { client } = deployment
  await client.schedule({ jobId: 'broken', type: 'transcode', payload: {}, maxAttempts: 1 })
  await client.schedule({ jobId: 'long', type: 'transcode', payload: { seconds: 100 } })
  await consumer.says(/run.failed broken KeyError/)
  // By then it has outlived its first lease.
  await until(async () => (await client.get('long')).progress >= 0.12)
  await client.cancel('long')
  await worker.says(/aborted long/)
  expect((await client.get('long')).history.map(({ outcome }) => outcome)).toEqual(['cancelled'])

  await client.operations.setType('transcode', { lead: '4s' })
  await deployment.untilLeadIsUsed('transcode', { seconds: 0 })
  const runAt = Date.now() + 4000
  await client.scheduleMany(
    ['held', 'dropped'].map((jobId) => ({ jobId, type: 'transcode', payload: { seconds: 0 }, runAt })),
  )
  await deployment.seen({ jobId: 'dropped', event: 'run.queued' })
  await client.cancel('dropped')
  await client.result('held')
  expect((await client.get('held')).history[0].startedAt.getTime()).toBeGreaterThanOrEqual(runAt)
  expect(deployment.events.filter(({ jobId, event }) => jobId === 'dropped' && event.startsWith('attempt.'))).toEqual(
    [],
  )
  expect([await worker.kill('SIGINT'), await consumer.kill('SIGINT')]).toEqual([0, 0])
})

deploymentTest('the Node examples run', async (deployment) => {
  await deployment.server()
  const worker = deployment.process('worker', [join(EXAMPLES, 'handlers.mjs')])
  const { topic } = await deployment.tools.createTopic()
  await deployment.program(process.execPath, [join(EXAMPLES, 'transaction.mjs'), topic]).output()
  await deployment.client.update('remind-order-42', { delay: '0s' })
  await worker.says(/sending to a@example.com/)
  expect(await deployment.tools.readJson(topic)).toEqual([{ total: 19.9 }])
  const tests = ['testing', 'billing', 'reminders', 'search-index', 'pipeline'].map((name) =>
    join(EXAMPLES, `${name}.mjs`),
  )
  expect(await deployment.program(process.execPath, ['--test', ...tests]).output()).toMatch(/pass 7/)
})

deploymentTest('the port of a BullMQ service starts its own Kafka, and exits by itself', async (deployment) => {
  const output = await deployment.program(process.execPath, [join(EXAMPLES, 'from-bullmq.mjs')]).output()
  expect(output).toMatch(/completed order-1\/books[^]*a@example.com owes 4200 cents/)
})

deploymentTest(
  'dev reloads a TypeScript module when a file that it imports changes, and outlives a bad edit',
  async (deployment) => {
    const directory = deployment.dataDir('project')
    const file = join(directory, 'handlers.ts')
    const save = (result) => writeFileSync(join(directory, 'lib/word.ts'), `export const word: string = ${result}`)
    mkdirSync(join(directory, 'lib'), { recursive: true })
    writeFileSync(file, `import { word } from './lib/word'; export default { greet: () => word }`)
    save('"first"')
    const dev = deployment.adopt(
      new CliProcess(['dev', file, '--port', 0, '--kafka-port', 0, '--data-dir', join(directory, 'data')]),
    )
    const [, url] = await dev.says(/Dashboard +(\S+)/)
    const greet = () => new CliProcess(['schedule', 'greet', '--wait', '--url', url]).output()

    save('(')
    await dev.says(/Not reloaded: .*could not be loaded/)
    expect(await greet()).toContain('first')
    save('"second"')
    await dev.says(/Reloaded .*: greet/)
    expect(await greet()).toContain('second')
    expect(await dev.kill('SIGINT')).toBe(0)
  },
)
