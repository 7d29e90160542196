import { Forecast, readForecast } from '../../src/shard/format/forecast'
import { MemoryStore } from '../../src/testing/memory-store'

const changesOf = (entries) => new Map([['email', new Map(entries)]])

async function apply(store, entries) {
  const rows = await new Forecast(store).rowsFor(changesOf(entries))
  await store.batch().add(rows).write()
  return rows
}

test('pages keep small and large counts, and go once they are empty', async () => {
  const store = new MemoryStore()
  const counts = [
    [0, 3],
    [1, 2_000_000_000],
    [239, 1],
    [240, 70],
  ]
  await apply(store, counts)
  await apply(store, [[0, -1]])
  const [[, steps]] = await readForecast(store, { fromMinute: 0, stepMinutes: 1, stepCount: 480 })
  const left = [...steps.entries()].filter(([, count]) => count !== 0)
  expect(left).toEqual([[0, 2], ...counts.slice(1)])

  const undone = left.map(([minute, count]) => [minute, -count])
  expect((await apply(store, undone)).map(({ value }) => value)).toEqual([null, null])
})

test('a page of evenly scattered runs takes about a byte a minute', async () => {
  const counts = Array.from({ length: 240 }, (_, minute) => [minute, 1000 + ((minute * 7) % 50)])
  const [{ value }] = await apply(new MemoryStore(), counts)
  expect(value.length).toBeLessThan(260)
})
