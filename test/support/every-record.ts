import { once } from 'node:events'
import { PermanentError, snooze } from '../../src'

/** Has a deployment write every kind of record, with every field that it can have. */
export async function writeEveryRecord(deployment) {
  const { client } = deployment
  await deployment.worker({
    async all({ jobId, attempt, progress, signal, rawPayload }) {
      if (jobId === 'doomed') throw new PermanentError('declined é')
      if (jobId === 'snoozing') return snooze('1h')
      if (jobId === 'flaky' && attempt === 1) throw new Error('busy')
      if (jobId !== 'cancelled') return rawPayload
      progress(0.5)
      return once(signal, 'abort')
    },
  })
  const options = { type: 'all', rawPayload: '{"price": 1.10}', backoff: { initial: '10ms' }, headers: { a: 'b' } }
  await client.scheduleMany(['flaky', 'doomed', 'snoozing', 'cancelled'].map((jobId) => ({ ...options, jobId })))
  await deployment.seen({ event: 'attempt.heartbeat', progress: 0.5 })
  await client.cancel('cancelled', { wait: true })
  await client.update('unknown', { delay: '1s' })
  await deployment.seen({ event: 'command.rejected', code: 'not_found' })
  await deployment.seen({ event: 'run.retrying', code: 'snoozed' })
  await deployment.seen({ event: 'run.failed', error: 'declined é' })
  await deployment.seen({ event: 'run.succeeded', result: options.rawPayload })
}

export const TOPICS_BY_KIND = {
  execution: 'run.all',
  'status-event': 'status',
  'dead-letter': 'dead',
  'rejected-command': 'rejected',
  abort: 'control',
}
