import type { NewJob } from '../client/job-input'
import type { Handlers } from '../worker/handler'

export const DEMO_HANDLERS: Handlers = {
  hello: ({ payload }) => ({ greeted: payload }),
  flaky: ({ attempt }) => {
    if (attempt === 1) throw new Error('the mail server is busy')
  },
  doomed: () => {
    throw new Error('the card was declined')
  },
}

/** Their ids are fixed, so a second start finds them as they were and runs none again but the cron job. */
export const DEMO_JOBS: NewJob[] = [
  { jobId: 'demo-one-off', type: 'hello', payload: { name: 'world' }, delay: '2s' },
  { jobId: 'demo-cron', type: 'hello', payload: { name: 'again' }, cron: '*/10 * * * * *' },
  { jobId: 'demo-retry', type: 'flaky', delay: '3s', backoff: { initial: '2s' } },
  { jobId: 'demo-dead-letter', type: 'doomed', delay: '4s', maxAttempts: 3, backoff: { initial: '1s', factor: 1 } },
]
