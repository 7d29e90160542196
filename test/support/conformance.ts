import { CASES } from '../../src/conformance/cases'
import { CliProcess } from './cli-process'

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
