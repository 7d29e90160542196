import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { freePorts } from '../../src/local-kafka/ports'
import { CliProcess } from '../support/cli-process'
import { http } from '../support/deployment'

const started = []
const start = (args, options) => started[started.push(new CliProcess(args, options)) - 1]
afterAll(() => Promise.all(started.map((process) => process.kill())))

async function run(args, env) {
  const process = start(args, { env })
  return { code: await process.exited, stdout: process.stdout, stderr: process.stderr }
}

test('next prints the coming times', async () => {
  const { stdout } = await run(['next', '30 2 * * *', '--after', '2027-03-27T00:00', '--json'], {
    DUEWHEEL_TIMEZONE: 'Europe/Paris',
    DUEWHEEL_COUNT: '2',
  })
  expect(JSON.parse(stdout)).toEqual(['2027-03-27T01:30:00.000Z', '2027-03-28T01:00:00.000Z'])
})

test.each([
  [['next', '0 0 30 2 *'], 'can never fire'],
  [['schedule', 'email', '{to}'], 'payload: is not valid JSON'],
  [['schedule', 'email', '--delay', '5'], 'has no unit'],
  [['reschedule', 'a'], 'give the new time'],
  [['import', 'missing.csv'], 'there is no file missing.csv'],
  [['topics', 'plan', '--kafka-config', 'missing.properties'], 'missing.properties cannot be used'],
  [['server'], '--brokers is required'],
  [['server', '--brokers', 'localhost'], 'must look like "localhost:9092"'],
  [['worker', '--brokers', '127.0.0.1:1', 'missing.mjs'], 'there is no handlers file'],
  [['worker', '--brokers', '127.0.0.1:1'], 'give one of a handlers file, --exec and --webhook'],
  [['worker', '--brokers', '127.0.0.1:1', '--exec', 'true'], '--type is required'],
  [['worker', '--brokers', '127.0.0.1:1', '--type', 'a', '--exec', ' '], '--exec is empty'],
  [['worker', '--brokers', '127.0.0.1:1', '--type', 'a', '--webhook', 'localhost/a'], 'must be a URL'],
])('bad usage, %j, exits with 2 and one line', async (args, cause) => {
  const { code, stdout, stderr } = await run(args)
  expect([code, stdout, stderr.trim().split('\n')]).toEqual([2, '', [expect.stringContaining(cause)]])
})

test('a server that cannot reach Kafka is alive but not ready, says so once, and stops when asked', async () => {
  const [closed, port] = await freePorts(2)
  const server = start(
    [
      'server',
      '--brokers',
      `127.0.0.1:${closed}`,
      '--port',
      port,
      '--data-dir',
      join(process.env.TEST_DIRECTORY, 'alone'),
    ],
    { env: { DUEWHEEL_PORT: 'tcp://10.0.0.1:7420' } },
  )
  await server.says(/ECONNREFUSED/)
  const answers = await Promise.all(
    ['/healthz', '/readyz', '/jobs/a'].map((path) => http({ url: `http://127.0.0.1:${port}` }, 'GET', path)),
  )
  expect(answers.map(({ status, headers }) => [status, headers['retry-after']])).toEqual([
    [200, undefined],
    [503, '1'],
    [503, '1'],
  ])
  expect(await server.kill('SIGINT')).toBe(0)
  expect(server.stderr.match(/"level":"warn"/g)).toHaveLength(1)
})

test('a program that uses the library loads neither RocksDB nor the HTTP server', () => {
  const script = `import { Client, Worker } from 'duewheel'; import { createRequire } from 'node:module'
    console.log(typeof Client, typeof Worker, Object.keys(createRequire(process.cwd() + '/').cache).filter((path) => /rocksdb|fastify/.test(path)))`
  expect(execFileSync(process.execPath, ['--input-type=module', '-e', script], { encoding: 'utf8' })).toBe(
    'function function []\n',
  )
})

describe('dev', () => {
  const dataDir = ['--data-dir', join(process.env.TEST_DIRECTORY, 'dev')]

  test('names a busy port', async () => {
    const squatter = createServer().listen(0, '127.0.0.1')
    await once(squatter, 'listening')
    const { code, stderr } = await run([
      'dev',
      '--port',
      0,
      '--kafka-port',
      squatter.address().port,
      ...dataDir,
    ]).finally(() => squatter.close())
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^error: port \d+ is in use: .* --kafka-port\n$/)])
  })

  test('says what to install when there is no Java', async () => {
    const { code, stderr } = await run(['dev', '--port', 0, '--kafka-port', 0, ...dataDir], { PATH: '', JAVA_HOME: '' })
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^error: the local Kafka needs Java: install .*\n$/)])
  })
})
