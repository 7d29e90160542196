import { NamespaceState } from '../../client/apply/library-state'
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
  webhook: async ({ jobId, log, signal }) => {
    log('posting', jobId)
    await sleep(200, signal)
  },
  nightly: ({ runKey, followUp }) => {
    const extracts = ['orders', 'refunds', 'visits'].map((source, index) =>
      followUp({ jobId: `${runKey}/${source}`, type: 'extract', payload: { source }, delay: `${15 * index}s` }),
    )
    followUp({ jobId: `${runKey}/merge`, type: 'merge', after: extracts })
  },
  extract: ({ payload, log }) => {
    log('reading', payload)
    return { rows: 1000 + Math.floor(9000 * stableFraction(JSON.stringify(payload))) }
  },
  merge: ({ results, children }) => children ?? results,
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

/** What the sample jobs need. */
export const DEMO_SETTINGS: NamespaceState = {
  types: { webhook: { perKey: { rate: '1/s' }, keys: { initech: { paused: true } } } },
  calendars: {
    weekends: { days: 'SAT,SUN', timezone: 'UTC', hours: '10:00-12:00' },
    daytime: { timezone: 'UTC', hours: '08:00-21:00' },
  },
}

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
    ...['acme', 'globex', 'initech'].flatMap((key) =>
      many(300, 'webhook', () => ({ type: 'webhook' })).map((job) => ({ ...job, jobId: `{${key}}${job.jobId}` })),
    ),
    ...many(3, 'newsletter', (index) => ({ ...mail(index), calendar: 'weekends', expireAfter: '14d' })),
    ...many(1, 'nightly', () => ({ type: 'nightly', every: '2m', startAt: now + 5000 })),
    ...many(1, 'import', () => ({ type: 'merge', children: 120 })),
    ...many(120, 'part', (index) => ({ type: 'extract', parent: `${SAMPLE_PREFIX}import-1`, delay: `${index * 5}s` })),
    ...many(1, 'subscription', (index) => ({ ...invoice(index + 1), every: '1 month', calendar: 'daytime' })),
    ...many(1, 'export', () => ({ type: 'report', every: '30s', overlap: 'skip' })),
    ...many(1, 'weekly', () => ({ type: 'report', cron: '30 9 * * MON', timezone: 'Europe/Paris' })),
  ]
}
