import { KafkaError } from '../../src/kafka/errors'
import { ByteBudget } from '../../src/support/byte-budget'
import { AbortMemory } from '../../src/claiming/abort-memory'
import { ControlState } from '../../src/claiming/control-state'
import { OffsetCommitter } from '../../src/claiming/offset-committer'
import { PartitionReader } from '../../src/claiming/partition-reader'
import { Questions } from '../../src/claiming/questions'
import { until } from '../support/until'

/** A reader of a partition whose record at each offset has that `not_before`. */
function readerOf(notBefores, committed = null, generation = committed ? 2 : 1) {
  const clock = { now: () => 0, uptimeMs: () => 0 }
  const asked = []
  const questions = new Questions({ idPrefix: '', owner: 'w', clock, send: (_, report) => asked.push(report) })
  const control = new ControlState(new AbortMemory(2), questions, { shardCount: 1, reshard: null }, clock)
  control.noteCaughtUp(0, 0)
  const feed = {
    partition: 0,
    readOffset: committed?.offset < notBefores.length ? committed.offset : 0,
    get hasRecords() {
      return this.readOffset < notBefores.length
    },
    take() {
      return [{ offset: this.readOffset++, timestamp: 0 }]
    },
  }
  const reader = new PartitionReader(
    { feed, committed, offset: committed?.offset ?? 0, end: notBefores.length, generation, isTopicNew: !committed },
    {
      decode: ({ offset }) => ({
        id: offset,
        execution: { token: offset, not_before: notBefores[offset], payload: '' },
      }),
      control,
      handBackIfClosed: () => false,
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
  /** Answers the open questions, and returns the offsets that they were about. */
  const answer = (opOf = () => 'confirm') =>
    asked.splice(0).map(({ token, question_id }) => {
      control.apply(0, { op: opOf(token), token: question_id }, 0)
      return token
    })
  return { reader, claimAt, answer, control }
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
  expect(next.answer()).toEqual(needsCommitFirst ? [1, 4] : [])
  expect(next.claimAt(30)).toEqual({ offsets: [4, 1], needsCommitFirst })
})

test.each([
  ['no generation, as release 2 wrote it', 'duewheel{"isReleased":true}', 2],
  ['a skip and no generation', 'duewheel{"skip":{"readUpTo":3,"firstHeld":{"notBefore":9,"offset":9}}}', 2],
  ["another client's text", 'mine', 2],
  ['another offset', 'duewheel{"offset":3,"generation":1,"isReleased":true}', 2],
  ['an old generation', 'duewheel{"offset":0,"generation":1,"isReleased":true}', 4],
  ['the generation of a deleted group', 'duewheel{"offset":0,"generation":1,"isReleased":true}', 1],
])('after a note with %s, just what the shard confirms starts', (_, metadata, generation) => {
  const { claimAt, answer } = readerOf([undefined, undefined, undefined], { offset: 0, metadata }, generation)
  expect(claimAt(0).offsets).toEqual([])
  expect(answer((offset) => (offset === 1 ? 'decline' : 'confirm'))).toEqual([0, 1, 2])
  expect(claimAt(0).offsets).toEqual([0, 2])
})

test('a worker that leaves before it has its answers passes its doubt on', () => {
  const first = readerOf([undefined, undefined], { offset: 0, metadata: '' }, 1)
  first.claimAt(0)
  const next = readerOf([undefined, undefined], first.reader.release())
  expect([next.claimAt(0).offsets, next.answer()]).toEqual([[], [0, 1]])
})

test('a worker that forgets aborts asks about all that it holds, and an abort takes a confirmation back', () => {
  const { claimAt, answer, control } = readerOf([10, 10])
  claimAt(0)
  const abort = (...tokens) => tokens.forEach((token) => control.apply(0, { op: 'abort', token }, 5))
  abort(...'abcde')
  expect([claimAt(10).offsets, answer()]).toEqual([[], [0, 1]])
  abort(0, ...'fghij')
  expect(claimAt(10).offsets).toEqual([1])
})

test('a note from an earlier topic of the same name skips nothing', () => {
  const first = readerOf([undefined, undefined, undefined, 30])
  first.claimAt(0)
  const next = readerOf([undefined, undefined], first.reader.takeProgress())
  expect([next.claimAt(0).offsets, next.answer(), next.claimAt(0).offsets]).toEqual([[], [0, 1], [0, 1]])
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
