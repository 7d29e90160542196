// Bills a subscription monthly, and tries a declined card again after 1, 3 and 7 days: node --test examples/billing.mjs
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { TestScheduler } from 'duewheel/testing'

const subscription = {
  jobId: 'subscription-42',
  type: 'charge',
  payload: { customer: 42 },
  every: '1 month',
  startAt: '2027-01-31 09:00',
  timezone: 'America/New_York',
  maxAttempts: 4,
  backoff: { delays: ['1d', '3d', '7d'] },
}

test('a year of billing from 31 January, with a card that is declined in May', async () => {
  const paid = []
  const declined = []
  let isCardValid = true
  const charge = () => {
    const today = scheduler.now.toISOString().slice(5, 10)
    ;(isCardValid ? paid : declined).push(today)
    if (!isCardValid) throw new Error('the card was declined')
  }
  const scheduler = new TestScheduler({ now: '2027-01-01T00:00:00Z', handlers: { charge } })
  await scheduler.schedule(subscription)

  await scheduler.advance('150 days')
  isCardValid = false
  await scheduler.advance('10 days')
  isCardValid = true
  await scheduler.advance('205 days')

  assert.deepEqual(declined, ['05-31', '06-01', '06-04'])
  assert.deepEqual(paid.slice(0, 6), ['01-31', '02-28', '03-31', '04-30', '06-11', '06-30'])
  assert.equal(paid.length, 12)
})
