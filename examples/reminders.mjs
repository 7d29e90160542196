// Reminds each user of an appointment, but never at night in their own zone: node --test examples/reminders.mjs
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { TestScheduler } from 'duewheel/testing'

const DAY_MS = 24 * 60 * 60 * 1000

const reminderFor = ({ id, startsAt, timezone }) => ({
  jobId: `reminder-${id}`,
  type: 'remind',
  payload: { id },
  runAt: Date.parse(startsAt) - DAY_MS,
  // The calendar has no zone of its own, so it uses the job's.
  timezone,
  calendar: 'daytime',
  // Once the appointment has begun, a reminder is of no use.
  expireAfter: '24h',
})

async function clinic() {
  const sent = {}
  const remind = ({ payload }) => void (sent[payload.id] = scheduler.now.toISOString())
  const scheduler = new TestScheduler({ now: '2027-03-01T00:00:00Z', handlers: { remind } })
  await scheduler.setCalendar('daytime', { hours: '08:00-21:00' })
  return { scheduler, sent }
}

test('one call at 15:00 UTC, with a user in Paris and one in Tokyo', async () => {
  const { scheduler, sent } = await clinic()
  const startsAt = '2027-03-03T15:00:00Z'
  await scheduler.schedule(reminderFor({ id: 'paris', startsAt, timezone: 'Europe/Paris' }))
  await scheduler.schedule(reminderFor({ id: 'tokyo', startsAt, timezone: 'Asia/Tokyo' }))

  await scheduler.advance('3 days')

  // In Tokyo it was midnight, so the reminder waited until 08:00.
  assert.deepEqual(sent, { paris: '2027-03-02T15:00:00.000Z', tokyo: '2027-03-02T23:00:00.000Z' })
})

test('a reminder that an outage has made stale is dropped', async () => {
  const { scheduler, sent } = await clinic()
  await scheduler.schedule(reminderFor({ id: 'late', startsAt: '2027-03-03T15:00:00Z', timezone: 'Europe/Paris' }))

  await scheduler.setType('remind', { paused: true })
  await scheduler.advance('3 days')
  await scheduler.setType('remind', { paused: false })
  await scheduler.advance('1 day')

  assert.deepEqual(sent, {})
  assert.equal((await scheduler.get('reminder-late')).status, 'CANCELLED')
})
