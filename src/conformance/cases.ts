import { isDeepStrictEqual } from 'node:util'
import { LEASE_MS } from '../claiming/lease'
import type { Job } from '../client/views'
import { LIMITS } from '../model/limits'
import { parseExact, stringifyExact } from '../support/exact-json'
import { type Trial, TYPE } from './trial'

const ENDLESS_MS = 3_600_000
const SNOOZE_FOR_MS = 3000
/** Long enough for the signal to come while it runs, and well within the drain timeout. */
const SHORT_MS = 2000
/** A JVM exits with 143 after SIGTERM, even when its shutdown hooks have done all their work. */
const ORDERLY_ENDINGS: unknown[] = [0, 143, 'SIGTERM']

function expectSame(what: string, actual: unknown, expected: unknown): void {
  if (isDeepStrictEqual(actual, expected)) return
  throw new Error(`${what} should be ${stringifyExact(expected)}, and is ${stringifyExact(actual)}`)
}

function expectOutcomes({ jobId, history }: Job, ...expected: string[]): void {
  const outcomes = history.map(({ outcome, handedBack }) => (handedBack ? 'handed_back' : outcome))
  const error = history.findLast(({ error }) => error)?.error
  expectSame(`the history of the job ${jobId}${error ? `, with the error "${error}",` : ''}`, outcomes, expected)
}

async function expectEcho(trial: Trial, jobId: string, json: string): Promise<void> {
  await trial.schedule(jobId, `{"action":"echo","value":${json}}`)
  const job = await trial.ended(jobId)
  expectOutcomes(job, 'succeeded')
  expectSame('the result', job.history[0]!.result, parseExact(json))
}

/** Each throws an error that says what the worker has done wrong, and leaves no job running. */
export const CASES: Record<string, (trial: Trial) => Promise<void>> = {
  success: (trial) => expectEcho(trial, 'success', '{"list":[1,true,null],"text":"123"}'),

  async retry(trial) {
    await trial.schedule('retry', { action: 'fail' }, { maxAttempts: 2, backoff: { initial: '100ms' } })
    expectOutcomes(await trial.ended('retry'), 'failed', 'succeeded')
  },

  async 'permanent-failure'(trial) {
    await trial.schedule('permanent', { action: 'reject' }, { maxAttempts: 2, backoff: { initial: '100ms' } })
    expectOutcomes(await trial.ended('permanent'), 'failed')
  },

  async snooze(trial) {
    // Once this has run, the worker is up, and sees the next job before its time.
    await expectEcho(trial, 'before-snooze', '1')
    await trial.schedule('snooze', { action: 'snooze', until: Date.now() + SNOOZE_FOR_MS })
    const job = await trial.ended('snooze')
    const snoozeCount = Math.min(Math.max(job.history.length - 1, 1), SNOOZE_FOR_MS / 1000 + 1)
    expectOutcomes(job, ...Array<string>(snoozeCount).fill('snoozed'), 'succeeded')
  },

  async timeout(trial) {
    await trial.schedule('timeout', { action: 'sleep', ms: ENDLESS_MS }, { timeout: '1s' })
    const job = await trial.ended('timeout')
    expectOutcomes(job, 'timed_out')
    await trial.hear('stopped', 'timeout')
    for await (const { event } of trial.client.events({ jobId: 'timeout', from: 'start' })) {
      if (event === 'attempt.failed') return
      if (event === 'run.failed') {
        throw new Error('the worker did not report the timeout, so the server had to wait it out')
      }
    }
  },

  async cancel(trial) {
    await trial.schedule('cancel', { action: 'sleep', ms: ENDLESS_MS })
    await trial.hear('started', 'cancel')
    await trial.client.cancel('cancel')
    await trial.hear('stopped', 'cancel')
  },

  async checkpoint(trial) {
    const [json, retried] = ['{"row":9007199254740993,"text":"é"}', { maxAttempts: 2, backoff: { initial: '100ms' } }]
    await trial.schedule('saves', `{"action":"save","value":${json}}`, retried)
    const job = await trial.ended('saves')
    expectOutcomes(job, 'failed', 'succeeded')
    expectSame('the checkpoint that the second attempt got', job.history[1]!.result, parseExact(json))
    await trial.hear('started', 'saves')
    expectSame('the number of times that the step ran', trial.countOf('started', 'saves'), 1)
    await trial.schedule('saves-too-much', { action: 'save', value: 'x'.repeat(LIMITS.checkpointBytes) }, retried)
    expectOutcomes(await trial.ended('saves-too-much'), 'failed')
  },

  async 'checkpoint-timeout'(trial) {
    await trial.schedule('advances', { action: 'advance', times: 16, ms: 250 }, { timeout: '3s' })
    expectOutcomes(await trial.ended('advances'), 'succeeded')
  },

  async callback(trial) {
    const value = parseExact('{"paid":9007199254740993}')
    await trial.schedule('waits', { action: 'wait' })
    const { waitingFor } = await trial.waitFor('the handler had returned', async () => {
      const job = (await trial.client.get('waits'))!
      return Boolean(job.history[0]?.outcome) && job
    })
    expectSame('what the job waits for', waitingFor?.reason ?? null, 'callback')
    await trial.client.callback('waits', value)
    const job = await trial.ended('waits')
    expectOutcomes(job, 'snoozed', 'succeeded')
    expectSame('the callback that the handler got', job.history[1]!.result, value)
  },

  unicode: (trial) => expectEcho(trial, 'unicode é/日本語 😀', '{"ключ":"é 日本語 😀 \\u2028 \\"\\\\ \\n <&>"}'),

  '64-bit-numbers': (trial) =>
    expectEcho(trial, 'numbers', '[9007199254740993,9223372036854775807,-9223372036854775808]'),

  /** No server adds fields yet, so a real execution of another type is copied to the worker's topic with some. */
  async 'unknown-fields'(trial) {
    const { names, admin, producer } = trial
    await expectEcho(trial, 'before-unknown', '1')
    await trial.schedule('unknown', { action: 'echo', value: 1 }, { type: 'unworked' })
    const source = { topic: names.run('unworked'), partition: 0 }
    const record = await trial.waitFor('the server had dispatched a job', async () => {
      if (!(await admin.partitionCount(source.topic))) return null
      const { batches } = await admin.peek(source, 0)
      return batches.flatMap((batch) => (batch.kind === 'records' ? [...batch.records()] : []))[0]
    })
    const added = { future_text: 'a', future_object: { list: [1] } }
    const value = JSON.stringify({ ...added, ...(JSON.parse(String(record.value)) as object), type: TYPE })
    await producer.send({ topic: names.run(TYPE), partition: 0 }, [{ key: String(record.key), value }])
    expectOutcomes(await trial.ended('unknown'), 'succeeded')
  },

  /** One handler ends while the server is down, and the other outlasts the lease that it gets afterwards. */
  async 'server-restart'(trial) {
    await trial.schedule('outlasts', { action: 'sleep', ms: 2 * SHORT_MS + 1.5 * LEASE_MS })
    await trial.schedule('meanwhile', { action: 'sleep', ms: SHORT_MS })
    await Promise.all([trial.hear('started', 'outlasts'), trial.hear('started', 'meanwhile')])
    const upAt = Date.now() + SHORT_MS + 500
    await trial.stopServer()
    await trial.waitFor('the handler had ended', () => Date.now() > upAt, { needsWorker: false })
    await trial.startServer()
    for (const jobId of ['meanwhile', 'outlasts']) expectOutcomes(await trial.ended(jobId), 'succeeded')
    await expectEcho(trial, 'after-restart', '1')
  },

  async drain(trial) {
    const worker = trial.worker!
    await trial.schedule('unfinished', { action: 'sleep', ms: ENDLESS_MS })
    try {
      await trial.hear('started', 'unfinished')
      await trial.schedule('finishing', { action: 'sleep', ms: SHORT_MS })
      await trial.hear('started', 'finishing')
      worker.signal('SIGTERM')
      await trial.waitFor('the worker had exited after SIGTERM', () => worker.ending !== null, { needsWorker: false })
      if (!ORDERLY_ENDINGS.includes(worker.ending)) throw new Error(`the worker exited with ${worker.ending}`)
      for (const [jobId, outcome] of Object.entries({ finishing: 'succeeded', unfinished: 'handed_back' })) {
        const findEnded = async (): Promise<Job | null> => {
          const job = await trial.client.get(jobId)
          return job!.history[0]?.outcome ? job : null
        }
        expectOutcomes(
          await trial.waitFor(`the job ${jobId} had an outcome`, findEnded, { needsWorker: false }),
          outcome,
        )
      }
    } finally {
      await trial.client.batch(['finishing', 'unfinished'].map((jobId) => ({ op: 'cancel', jobId })))
    }
  },

  async kill(trial) {
    await trial.schedule('killed', { action: 'sleep', ms: SHORT_MS })
    await trial.hear('started', 'killed')
    await trial.waitFor('the start was reported', async () => (await trial.client.get('killed'))!.history.length > 0)
    trial.worker!.signal('SIGKILL')
    await trial.worker!.ended
    trial.startWorkerIfEnded()
    expectOutcomes(await trial.ended('killed'), 'lost', 'succeeded')
    expectSame('the number of times that the handler started', trial.countOf('started', 'killed'), 2)
  },
}
