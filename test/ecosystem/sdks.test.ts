import { cpSync, readFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { Client } from '../../src'
import { shardOf } from '../../src/protocol/partition'
import { Child } from '../support/child'
import { expectConformance, expectNoStartFromLateAnswer } from '../support/conformance'
import { deploymentTest } from '../support/deployment'
import { sealingCodec } from '../support/sealing-codec'
import { installed } from './install'

const ROOT = join(__dirname, '../..')
const TRACE_ID = '0af7651916cd43dd8448eb211c80319c'
const RECORD_IDS = ['a', 'ab', 'abc', 'abcd', 'é😀x', '{acme}1', '{acme}', '{}1']

const run = (cwd, command, ...args) => new Child(command, args, { cwd }).output()

/** Builds a copy of the SDK once, as its README says to. Resolves to a function that gives a program's command. */
function built(language, build) {
  let building
  return () => {
    const directory = join(process.env.TEST_DIRECTORY, `sdk-${language}`)
    if (!building) cpSync(join(ROOT, 'sdks', language), directory, { recursive: true })
    return (building ??= build(directory))
  }
}

const SDKS = {
  python: built('python', async (directory) => {
    const site = join(directory, 'site')
    await run(directory, installed.python(), '-m', 'pip', 'install', '--quiet', '--target', site, '.')
    return (name) => ['env', `PYTHONPATH=${site}`, installed.python(), join(directory, `${name}.py`)]
  }),
  go: built('go', async (directory) => {
    await run(directory, installed.go(), 'build', '-o', 'bin/', './...')
    return (name) => [join(directory, 'bin', name)]
  }),
  java: built('java', async (directory) => {
    const copy = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies'
    await run(directory, 'mvn', '--quiet', '--batch-mode', 'install', copy)
    const classPath = ['classes', 'test-classes', 'dependency/*'].map((part) => join(directory, 'target', part))
    const java = ['java', '-XX:TieredStopAtLevel=1', '-cp', classPath.join(delimiter)]
    return (name) => [...java, `duewheel.${name[0].toUpperCase()}${name.slice(1)}`]
  }),
}

for (const [language, build] of Object.entries(SDKS)) {
  test.concurrent(`the ${language} SDK conforms`, async () => expectConformance((await build())('conformance')))

  deploymentTest(
    `the ${language} SDK starts no job that was cancelled while the worker was frozen`,
    async (deployment) => expectNoStartFromLateAnswer(deployment, (await build())('conformance')),
  )

  deploymentTest(
    `the ${language} SDK's codec keeps plain values out of Kafka, as the library's does`,
    async (deployment) => {
      const [command, ...args] = (await build())('sealing')
      const { url } = await deployment.server('server', { allowFollowUps: ['first'] })
      const result = 'plain payload, plain checkpoint, plain callback, plain follow-up'
      const output = await deployment.program(command, args, { env: { DUEWHEEL_URL: url } }).output()
      expect(output).toBe(`${result}\nplain payload\ndecode_failed 2\ndecode_failed\nunrepeatable\n`)
      const client = new Client({ url, codec: sealingCodec })
      expect(await client.result('b').finally(() => client.close())).toBe(result)
      for (const topic of ['jobs', 'status', 'state', 'inbox', 'run.first', 'run.second']) {
        const stored = (await deployment.tools.read(`${deployment.namespace}.${topic}`))
          .map(({ value }) => value)
          .join()
        expect([topic, stored.includes('sealed'), stored.includes('plain')]).toEqual([topic, true, false])
      }
    },
  )

  deploymentTest(`the ${language} SDK's client and worker do what its README says`, async (deployment) => {
    const [command, ...args] = (await build())('tour')
    const flags = ['--token', 'secret', '--allow-follow-ups', 'order']
    const { url } = await deployment.serverProcess('server', flags, { env: { DUEWHEEL_TEST_TIME_SCALE: '0.4' } })
    const env = { DUEWHEEL_URL: `http://127.0.0.1:1,${url}`, DUEWHEEL_TOKEN: 'secret', BUSY_MS: '8000' }
    const traceparent = `00-${TRACE_ID}-b7ad6b7169203331-01`
    const output = await deployment.program(command, args, { env: { ...env, TRACEPARENT: traceparent } }).output()
    expect(output.trim().split('\n')).toEqual([
      ...['result 9007199254740993', 'follow-up 9007199254740994'],
      ...[
        'later FAILED',
        'crash FAILED',
        'large SUCCEEDED',
        'invalid FAILED',
        'busy 1',
        'status PAUSED',
        'missing true',
      ],
      ...['not_found', 'conflict', 'invalid_field', 'unauthorized', 'unauthorized'].map((code) => `refused ${code}`),
      ...RECORD_IDS.map((jobId) => `record ns.jobs ${shardOf(jobId, 1000)}`),
    ])

    const get = async (jobId) => {
      const headers = { authorization: 'Bearer secret' }
      return (await fetch(`${url}/jobs/${encodeURIComponent(jobId)}`, { headers })).json()
    }
    expect((await get('first')).history).toMatchObject([{ owner: 'tour', logs: ['outer', 'inner'] }])
    expect((await get('later')).history).toMatchObject([{ outcome: 'failed' }, { outcome: 'failed' }])
    expect((await get('crash')).history).toMatchObject([
      { error: expect.stringMatching(/crashed/), stack: expect.any(String) },
    ])
    expect((await get('large')).history[0].logs.at(-1)).toMatch(/the result was dropped/)
    expect(await get('invalid')).toMatchObject({ end_code: 'invalid_payload', attempts: 1 })
    expect((await get('busy')).history).toMatchObject([{ outcome: 'succeeded' }])
    expect(await get('a/b ?é')).toMatchObject({ run_at: '2100-01-01T08:00:00.124Z', timeout: '1m30s' })
    await deployment.seen({ jobId: 'busy', event: 'attempt.heartbeat', progress: 0.5 })
    await deployment.seen({ type: 'traced', event: 'run.queued' })
    const [{ headers }] = await deployment.tools.read(`${deployment.namespace}.run.traced`)
    expect(String(headers.find(({ name }) => name === 'traceparent').value)).toContain(TRACE_ID)
  })
}

test.concurrent('the python SDK conforms with an async handler', async () =>
  expectConformance([...(await SDKS.python())('conformance'), 'async']),
)

test.concurrent('the plain Kafka example conforms', () =>
  expectConformance([installed.python(), '-B', join(ROOT, 'examples/python/conformance.py')]),
)

deploymentTest("the Spring Boot example's tests pass", async (deployment) => {
  const [{ url }] = await Promise.all([deployment.server(), SDKS.java()])
  const cwd = join(process.env.TEST_DIRECTORY, 'sdk-java/examples/spring-boot')
  await deployment.program('mvn', ['--quiet', '--batch-mode', 'test'], { cwd, env: { DUEWHEEL_URL: url } }).output()
  await deployment.seen({ type: 'receipt', event: 'run.succeeded', result: 'a@example.com paid 4200 cents' })
})

deploymentTest("the manual's shell worker runs jobs", async (deployment) => {
  const server = await deployment.serverProcess()
  const { url } = server
  const { client } = deployment
  const [, script] = /```sh\n(#!.*?)```/s.exec(readFileSync(join(ROOT, 'docs/http-workers.md'), 'utf8'))
  await client.schedule({ jobId: 'good', type: 'shout', payload: 'hello' })
  await client.schedule({ jobId: 'bad', type: 'shout', payload: 1, maxAttempts: 1 })
  const PATH = [join(installed.jq(), '..'), process.env.PATH].join(delimiter)
  deployment.program('bash', ['-c', script], { env: { DUEWHEEL_URL: url, PATH } })
  expect(await client.result('good')).toBe('HELLO')
  await expect(client.result('bad')).rejects.toThrow(/failed/)
  await server.kill()
  await deployment.server('server', { port: Number(new URL(url).port) })
  expect(await client.result((await client.schedule({ type: 'shout', payload: 'again' })).jobId)).toBe('AGAIN')
  const lost = deployment.program('bash', ['-c', script], { env: { DUEWHEEL_URL: `${url}/wrong`, PATH } })
  expect(await lost.outcome()).toMatchObject({ code: 1, stderr: expect.stringContaining('no_such_route') })
})

deploymentTest("the README's Python worker runs jobs", async (deployment) => {
  const [{ url }, program] = await Promise.all([deployment.server(), SDKS.python()])
  const [, code] = /```python\n(.*?)```/s.exec(readFileSync(join(ROOT, 'README.md'), 'utf8'))
  const [command, ...args] = program('').slice(0, -1)
  deployment.program(command, [...args, '-c', code.replace('http://127.0.0.1:7420', url)])
  const { jobId } = await deployment.client.schedule({ type: 'greet', payload: { name: 'Ada' } })
  expect(await deployment.client.result(jobId)).toBe('Hello, Ada!')
})
