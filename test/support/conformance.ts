import { CASES } from '../../src/conformance/cases'
import { CliProcess } from './cli-process'
import { http } from './deployment'
import { until } from './until'

/** Runs `duewheel conformance` on the tests' Kafka, with a lease of 6 s. */
export function conformance(command, ...flags) {
  const args = ['conformance', '--brokers', process.env.TEST_BROKERS, ...flags, '--', ...command]
  return new CliProcess(args, { env: { DUEWHEEL_TEST_TIME_SCALE: '0.4' } }).outcome()
}

export async function expectConformance(command) {
  const { code, stdout } = await conformance(command)
  expect(stdout.trim().split('\n')).toEqual(Object.keys(CASES).map((name) => `pass  ${name}`))
  expect(code).toBe(0)
}

/** Freezes a conformance worker while its claim waits, and cancels the job that is in the claim's answer. */
export async function expectNoStartFromLateAnswer(deployment, [command, ...args]) {
  const server = await deployment.server()
  const { client } = deployment
  const schedule = (jobId) => client.schedule({ jobId, type: 'conformance', payload: { action: 'sleep', ms: 0 } })
  // Workers are listed only for a type that has had a job.
  await client.schedule({ type: 'conformance', delay: '1d' })
  const worker = deployment.program(command, args, { env: { DUEWHEEL_URL: server.url } })
  await until(async () => (await http(server, 'GET', '/workers')).json.types.some(({ workers }) => workers.length > 0))
  worker.child.kill('SIGSTOP')
  await schedule('cancelled')
  await deployment.seen({ jobId: 'cancelled', event: 'attempt.started' })
  await client.cancel('cancelled', { wait: true })
  const promisedAt = Date.now() + 1000
  await until(() => Date.now() > promisedAt)
  worker.child.kill('SIGCONT')
  await schedule('wanted')
  await worker.says(/started wanted/)
  expect(worker.stdout).not.toContain('started cancelled')
}
