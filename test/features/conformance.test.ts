import { join } from 'node:path'
import { CASES } from '../../src/conformance/cases'
import { conformance, expectConformance } from '../support/conformance'
import { CLI } from '../support/cli-process'

const FAULTY = [process.execPath, join(__dirname, '../support/faulty-worker.js')]
const OWN = [process.execPath, CLI, 'worker', join(__dirname, '../../examples/conformance.mjs')]
const FAULTS = {
  success: /the result should be/,
  retry: /should be \["failed","succeeded"\], and is \["failed"\]/,
  'permanent-failure': /should be \["failed"\], and is \["failed","failed"\]/,
  snooze: /should be \["snoozed","succeeded"\], and is \["failed"\]/,
  timeout: /did not report the timeout/,
  cancel: /seconds passed before the handler printed "stopped cancel"/,
  checkpoint: /the checkpoint that the second attempt got should be/,
  'checkpoint-timeout': /should be \["succeeded"\], and is \["timed_out"\]/,
  callback: /what the job waits for should be "callback"/,
  unicode: /the result should be/,
  '64-bit-numbers': /the result should be/,
  'unknown-fields': /"unknown field"/,
  'server-restart': /the job meanwhile.* is \["lost","succeeded"\]/,
  drain: /should be \["handed_back"\], and is \["failed"\]/,
  kill: /times that the handler started should be 2/,
}

test.concurrent('the worker over Kafka conforms', () => expectConformance(OWN))
test.concurrent('the worker over HTTP conforms', () => expectConformance(['env', '-u', 'DUEWHEEL_BROKERS', ...OWN]))
test.concurrent('the faulty worker conforms while it has no bug', () => expectConformance(FAULTY))

test.concurrent.each(Object.keys(CASES))('a worker with a planted bug fails the case %s', async (name) => {
  const { code, stdout } = await conformance(
    [...FAULTY, name],
    '--case',
    name,
    '--patience',
    name === 'cancel' ? '20s' : '60s',
  )
  expect(stdout).toMatch(FAULTS[name])
  expect(code).toBe(1)
})

test.concurrent('a command that cannot start is named', async () => {
  expect((await conformance(['no-such-program'], '--case', 'success')).stdout).toMatch(/FAIL.*no-such-program ENOENT/)
})
