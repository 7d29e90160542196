import type { NewJob } from '../../client/job-input'
import { DAY_MS, HOUR_MS } from '../../model/time/duration'
import { sleep } from '../../support/clock'
import { stableFraction } from '../../support/stable-hash'
import { type Handlers, PermanentError } from '../../worker/handlers/handler'

export const DEMO_HANDLERS: Handlers = {
  hello: ({ payload }) => ({ greeted: payload }),
  flaky: ({ attempt }) => {
    if (attempt === 1) throw new Error('the mail server is busy')
  },
  doomed: () => {
    throw new Error('the card was declined')
  },
  email: async ({ runKey, attempt, signal }) => {
    await sleep(400 * stableFraction(runKey), signal)
    if (stableFraction(`${attempt} ${runKey}`) < 0.08) throw new Error('the mail server is busy')
  },
  invoice: ({ payload }) => {
    const { order } = payload as { order: number }
    if (order % 7 === 0) throw new PermanentError(`the order ${order} has no billing address`)
    if (order % 16 === 0) throw new Error('the tax service answered 503')
  },
  report: async ({ progress, signal }) => {
    for (let percent = 0; percent < 100 && !signal.aborted; percent += 5) {
      progress(percent)
      await sleep(1000, signal)
    }
    return { rows: 1280 }
  },
}

/** The ids are fixed, so a second start finds the same jobs, and only the cron job runs again. */
export const DEMO_JOBS: NewJob[] = [
  { jobId: 'demo-one-off', type: 'hello', payload: { name: 'world' }, delay: '2s' },
  { jobId: 'demo-cron', type: 'hello', payload: { name: 'again' }, cron: '*/10 * * * * *' },
  { jobId: 'demo-retry', type: 'flaky', delay: '3s', backoff: { initial: '2s' } },
  { jobId: 'demo-dead-letter', type: 'doomed', delay: '4s', maxAttempts: 3, backoff: { initial: '1s', factor: 1 } },
]

/** Sample jobs give the dashboard something to show. There are too many to print their events. */
export const SAMPLE_PREFIX = 'sample-'

export function sampleJobs(now: number): NewJob[] {
  const many = (count: number, name: string, jobOf: (index: number) => NewJob): NewJob[] =>
    Array.from({ length: count }, (_, index) => ({ ...jobOf(index), jobId: `${SAMPLE_PREFIX}${name}-${index + 1}` }))
  const mail = (index: number): NewJob => ({ type: 'email', payload: { to: `reader-${index + 1}@example.com` } })
  const invoice = (index: number): NewJob => ({ type: 'invoice', payload: { order: 4200 + index }, maxAttempts: 2 })
  /** A time within the next day, clustered around `peakMs` from now. */
  const around = (peakMs: number, index: number): number =>
    now + ((peakMs + (stableFraction(`a${index}`) + stableFraction(`${index}b`) - 1) * 8 * HOUR_MS + DAY_MS) % DAY_MS)
  return [
    ...many(24, 'digest', (index) => ({ ...mail(index), every: `${3 + index}s`, spread: '3s' })),
    ...many(60, 'order', (index) => ({ ...invoice(index), delay: `${index * 2}s` })),
    ...many(1200, 'reminder', (index) => ({ ...mail(index), runAt: Math.round(around(7 * HOUR_MS, index)) })),
    ...many(500, 'renewal', (index) => ({ ...invoice(index), runAt: Math.round(around(16 * HOUR_MS, index)) })),
    ...many(1, 'export', () => ({ type: 'report', every: '30s', overlap: 'skip' })),
    ...many(1, 'weekly', () => ({ type: 'report', cron: '30 9 * * MON', timezone: 'Europe/Paris' })),
  ]
}
