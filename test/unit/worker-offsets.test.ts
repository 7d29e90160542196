import { KafkaError } from '../../src/kafka/errors'
import { ByteBudget } from '../../src/support/byte-budget'
import { OffsetCommitter } from '../../src/worker/kafka-thread/offset-committer'
import { PartitionReader } from '../../src/worker/kafka-thread/partition-reader'
import { until } from '../support/until'

/** A reader of a partition whose record at each offset has that `not_before`. */
function readerOf(notBefores, committed = null) {
  const feed = {
    partition: 0,
    readOffset: committed?.offset < notBefores.length ? committed.offset : 0,
    get hasRecords() {
      return this.readOffset < notBefores.length
    },
    take() {
      return [{ offset: this.readOffset++ }]
    },
  }
  const reader = new PartitionReader(
    { feed, committed, end: notBefores.length },
    {
      decode: ({ offset }) => ({ id: offset, execution: { not_before: notBefores[offset], payload: '' } }),
      isWanted: () => true,
      isEarly: ({ execution }, now) => execution.not_before > now,
      heldBudget: new ByteBudget(0),
    },
  )
  const claimAt = (now) => {
    const claim = { executions: [], payloadBytes: 0, countMax: 100, bytesMax: 100, needsCommitFirst: false }
    reader.fill(claim, now)
    return { offsets: claim.executions.map(({ id }) => id), needsCommitFirst: claim.needsCommitFirst }
  }
  return { reader, claimAt }
}

const NOT_BEFORES = [undefined, 30, 10, undefined, 20]

test.each([
  ['gave it up', (reader) => reader.release(), false],
  ['died', (reader) => reader.takeProgress(), true],
])('after a worker that %s, the next one starts just what was still held', (_, lastCommit, needsCommitFirst) => {
  const first = readerOf(NOT_BEFORES)
  expect([first.claimAt(0).offsets, first.claimAt(10).offsets]).toEqual([[0, 3], [2]])
  const next = readerOf(NOT_BEFORES, lastCommit(first.reader))
  expect(next.claimAt(15).offsets).toEqual([])
  expect(next.claimAt(30)).toEqual({ offsets: [4, 1], needsCommitFirst })
})

test('a note from an earlier topic of the same name skips nothing', () => {
  const first = readerOf([undefined, undefined, undefined, 30])
  first.claimAt(0)
  expect(readerOf([undefined, undefined], first.reader.takeProgress()).claimAt(0).offsets).toEqual([0, 1])
})

test("a commit waits only for its own attempts' shards, and is tried again if it times out", async () => {
  const { reader, claimAt } = readerOf([undefined])
  const [flushed, tried] = [[], []]
  const committer = new OffsetCommitter(
    { flush: async (shards) => flushed.push([...shards]) },
    {
      takeProgress: () => [reader.takeProgress() ?? []].flat(),
      async commit([{ offset }]) {
        if (tried.push(offset) === 1) throw new KafkaError('REQUEST_TIMED_OUT', 'no answer')
      },
    },
  )
  claimAt(0)
  committer.group.expectReports(1)
  committer.group.noteReported(7)
  committer.commitSoon()
  await until(() => tried.length === 2)
  expect([tried, flushed]).toEqual([
    [1, 1],
    [[7], []],
  ])
})
