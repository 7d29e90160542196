// A nightly report in three steps, on working days only: node --test examples/pipeline.mjs
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { TestScheduler } from 'duewheel/testing'

const SOURCES = ['orders', 'refunds', 'visits']

const nightly = {
  jobId: 'nightly',
  type: 'plan',
  cron: '0 2 * * *',
  calendar: { days: 'MON-FRI', except: ['2027-01-01'], ifClosed: 'skip' },
}

/** Follow-ups take effect exactly once, when this handler succeeds. The run key gives each night its own ids. */
function plan({ runKey, followUp }) {
  const extracts = SOURCES.map((source) =>
    followUp({ jobId: `${runKey}/${source}`, type: 'extract', payload: { source }, maxAttempts: 2 }),
  )
  const merge = followUp({ jobId: `${runKey}/merge`, type: 'merge', after: extracts })
  followUp({ jobId: `${runKey}/cleanup`, type: 'cleanup', after: [...extracts, merge], ifFailed: 'run' })
}

async function warehouse(rowsOf) {
  const log = []
  const handlers = {
    plan,
    extract: ({ payload }) => ({ rows: rowsOf(payload.source) }),
    merge({ results }) {
      log.push(`merged ${Object.values(results).reduce((sum, { rows }) => sum + rows, 0)} rows`)
    },
    cleanup: ({ failedDependencies }) => void log.push(`cleaned up after ${failedDependencies.length} failures`),
  }
  const scheduler = new TestScheduler({ now: '2026-12-31T12:00:00Z', handlers })
  await scheduler.schedule(nightly)
  return { scheduler, log }
}

test('the holiday and the weekend are skipped, and on Monday the merge gets all three results', async () => {
  const { scheduler, log } = await warehouse(() => 100)

  await scheduler.advance('4 days')

  assert.deepEqual(log, ['merged 300 rows', 'cleaned up after 0 failures'])
})

test('a failed extract cancels the merge but not the cleanup, and one retry brings the merge back', async () => {
  let isDown = true
  const { scheduler, log } = await warehouse((source) => {
    if (source === 'refunds' && isDown) throw new Error('the refunds database is down')
    return 100
  })

  await scheduler.advance('4 days')
  assert.deepEqual(log, ['cleaned up after 2 failures'])

  isDown = false
  await scheduler.retry(scheduler.events.find(({ event }) => event === 'run.failed').jobId)
  await scheduler.advance()
  assert.equal(log.at(-1), 'merged 300 rows')
})
