import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { connect } from 'node:net'
import { join } from 'node:path'
import { freePorts, isFree } from '../../src/local-kafka/ports'
import { CliProcess } from '../support/cli-process'
import { http } from '../support/deployment'
import { until } from '../support/until'

const started = []
const start = (args) => started[started.push(new CliProcess(args)) - 1]
afterAll(() => Promise.all(started.map((process) => process.kill())))

/** Unlike trying to listen there, this cannot take the port from a broker that is about to. */
function answers(port) {
  const socket = connect(port, '127.0.0.1')
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy())
}

test('dev runs the demo, stops on Ctrl-C, finds its jobs again, and leaves no JVM even when killed', async () => {
  const [kafkaPort] = await freePorts(1)
  const args = [
    'dev',
    '--demo',
    '--port',
    0,
    '--kafka-port',
    kafkaPort,
    '--data-dir',
    join(process.env.TEST_DIRECTORY, 'dev'),
  ]
  const first = start(args)
  const [, url, job] = await first.says(/curl (\S+)\/jobs .* -d '(.*)'/)
  expect((await http({ url }, 'POST', '/jobs', job)).status).toBe(201)
  for (const line of [
    /run.succeeded +demo-one-off/,
    /run.succeeded +demo-retry .*attempt 2/,
    /run.failed +demo-dead-letter/,
    /run.succeeded +demo-cron/,
  ]) {
    await first.says(line)
  }
  expect([await first.kill('SIGINT'), await isFree(kafkaPort)]).toEqual([0, true])

  const second = start(args)
  await second.says(/Found demo-dead-letter from an earlier start: FAILED/)
  await second.kill('SIGKILL')
  await until(() => isFree(kafkaPort))

  const npm = spawn('npm', ['start', '--ignore-scripts', '--', ...args.slice(2).map(String)], { stdio: 'ignore' })
  await until(() => answers(kafkaPort))
  npm.kill('SIGKILL')
  await until(async () => !(await answers(kafkaPort)))
})
