// Tests handlers and schedules with no Kafka and no waiting: node --test examples/testing.mjs
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { TestScheduler } from 'duewheel/testing'

test('the report goes out at nine on weekdays, and is retried if it fails', async () => {
  const sent = []
  const report = ({ attempt, scheduledTime }) => {
    if (attempt === 1) throw new Error('the mail server is busy')
    sent.push(scheduledTime.toISOString())
  }
  const scheduler = new TestScheduler({ now: '2027-01-01T00:00:00Z', handlers: { report } })
  await scheduler.schedule({ type: 'report', cron: '0 9 * * MON-FRI', timezone: 'Europe/Paris' })

  await scheduler.advance('4 days')

  assert.deepEqual(sent, ['2027-01-01T08:00:00.000Z', '2027-01-04T08:00:00.000Z'])
})
