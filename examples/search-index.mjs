// Indexes a document once its author has stopped typing: node --test examples/search-index.mjs
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { TestScheduler } from 'duewheel/testing'

const onEdit = (client, id, revision) =>
  client.debounce({ jobId: `index-${id}`, type: 'index', payload: { id, revision }, delay: '30s', maxWait: '5m' })

test('40 edits, one every 10 seconds, are indexed twice', async () => {
  const indexed = []
  const index = ({ payload }) => void indexed.push(payload.revision)
  const scheduler = new TestScheduler({ handlers: { index } })

  for (let revision = 1; revision <= 40; revision++) {
    await onEdit(scheduler, 'handbook', revision)
    await scheduler.advance('10s')
  }
  // The author never paused for 30 seconds, so this run came from maxWait.
  assert.deepEqual(indexed, [30])

  await scheduler.advance('20s')
  assert.deepEqual(indexed, [30, 40])
})
