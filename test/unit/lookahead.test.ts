import { Lookahead } from '../../src/shard/driver/lookahead'

const records = (producerId, ...keys) => ({
  kind: 'records',
  producerId,
  records: () => keys.map((key) => ({ key: Buffer.from(key), headers: [] })),
})

test('a fetch that fails halfway is read again, with the transactions that it ends', async () => {
  const cutShort = { ...records(null), records: () => JSON.parse('{') }
  const ends = [
    { kind: 'commit', producerId: 1 },
    { kind: 'abort', producerId: 2 },
  ]
  const fetches = [
    { batches: [records(1, 'committed'), records(2, 'aborted')], nextOffset: 2 },
    { batches: [...ends, cutShort], nextOffset: 5 },
    { batches: [...ends, records(null, 'plain')], nextOffset: 5 },
  ]
  const environment = { log: { peek: async () => fetches.shift() }, names: {}, yieldIfBusy() {} }
  const lookahead = new Lookahead(environment, { topic: 'jobs', partition: 0 }, () => 1)
  const { signal } = new AbortController()
  await expect(lookahead.readUpTo(5, signal)).rejects.toThrow(SyntaxError)
  expect(await lookahead.readUpTo(5, signal)).toBe(true)
  expect(['committed', 'aborted', 'plain'].map((id) => lookahead.mentions(id))).toEqual([true, false, true])
})
