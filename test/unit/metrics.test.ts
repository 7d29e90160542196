import { noFlow } from '../../src/model/stats'
import { ServerMetrics } from '../../src/server/health/metrics'
import { ThrottledLog } from '../../src/support/logger'

test('types past the first 200 share one label, and none of their runs goes uncounted', async () => {
  const metrics = new ServerMetrics('test')
  const flows = new Map(Array.from({ length: 1000 }, (_, index) => [`type-${index}`, { ...noFlow(), failed: 1 }]))
  metrics.recordCommit({ flows, lateness: [], failures: [], overdueTypes: [] }, 1)
  const lines = (await metrics.render(null)).split('\n').filter((line) => line.includes('outcome="failed"'))
  expect([lines.length, lines.at(-1)]).toEqual([201, expect.stringMatching(/type="\(other\)".* 800$/)])

  // None of those has jobs any more, so a new type gets a label of its own.
  await metrics.render({
    report: { version: '1', shards: [], setup: { faults: {} } },
    demand: new Map(),
    config: { types: new Map(), pause: { isPaused: false } },
    watchedJobs: [],
    standbyCount: 1,
    answeringPeerCount: 0,
  })
  metrics.recordCommit(
    { flows: new Map([['new', { ...noFlow(), failed: 1 }]]), lateness: [], failures: [], overdueTypes: [] },
    1,
  )
  expect((await metrics.render(null)).match(/(?<=type=")[^"]+(?=",outcome="failed")/g)).toEqual(['(other)', 'new'])
})

test('a flood of failures is logged in part, with a count of the rest', () => {
  jest.useFakeTimers()
  const lines = []
  const log = new ThrottledLog({ info: (details) => lines.push(details) })
  for (let index = 0; index < 1000; index++) log.info({ index }, 'failed')
  jest.advanceTimersByTime(1000)
  log.info({ index: 1000 }, 'failed')
  jest.useRealTimers()
  expect(lines.slice(19)).toEqual([{ index: 19 }, { index: 1000, omitted: 980 }])
})
