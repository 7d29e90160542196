import { FetchGathering } from '../../src/claiming/fetch-gathering'

test('fetches wait only while a type is busy, and then without a gap', () => {
  let uptimeMs = 0
  const gathering = new FetchGathering({ uptimeMs: () => uptimeMs })
  /** For a second, claims that many every 10 ms. Returns the waits that were asked for. */
  const waitsAt = (count) => {
    const waits = Array.from({ length: 100 }, () => {
      uptimeMs += 10
      if (count > 0) gathering.noteClaimed(count)
      return gathering.gatherMs
    })
    return [...new Set(waits)]
  }
  expect([5, 5, 30, 13, 0, 1].map(waitsAt)).toEqual([[0], [0], [0, 30], [30], [30, 0], [0]])
})
