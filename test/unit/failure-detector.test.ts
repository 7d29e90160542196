import { FailureDetector } from '../../src/server/membership/failure-detector'

const CHECK_MS = 25

/** Server a's view. It owns shard 0 and b owns 1 and 2, whose standbys are on a and c. Both peers have answered. */
class View {
  nowMs = 0
  warm = { a: [1], b: [0], c: [2] }
  detector = new FailureDetector('a', () => this.warm.a)

  constructor(answering = ['b', 'c']) {
    this.rebalance()
    for (const url of answering) this.answer(url)
  }

  rebalance(peers = ['b', 'c']) {
    this.detector.noteAssignment(['a', ...peers], ['a', 'b', 'b'])
  }

  answer(url, more) {
    this.detector.notePong(url, { url, member: { memberId: `${url}-1` }, warm: this.warm[url], ...more }, this.nowMs)
  }

  /** A ping of that server fails. Returns the suspect, if a roll call begins. */
  miss(url) {
    this.detector.noteFailure(url, 'refused', this.nowMs)
    return (this.suspect = this.detector.beginRollCall(this.nowMs))
  }

  /** Checks the roll call for that long, or until there is a verdict. */
  check(forMs, { everyMs = CHECK_MS, isPending = true, answering = ['c'] } = {}) {
    for (const endMs = this.nowMs + forMs; this.nowMs < endMs;) {
      this.nowMs += everyMs
      for (const url of answering) this.answer(url)
      const verdict = this.detector.judge(this.suspect, isPending, this.nowMs)
      if (verdict !== 'wait') return verdict
    }
    return 'wait'
  }

  /** Why servers cannot be evicted, as reported after that much more time. */
  obstacles(afterMs = 2000) {
    return this.detector.takeUnevictable((this.nowMs += afterMs)).map(({ obstacle }) => obstacle)
  }
}

test('a server that misses a ping, and then the roll call, is evicted', () => {
  const view = new View()
  expect(view.detector.beginRollCall(0)).toBeNull()
  expect(view.miss('b')).toEqual({ url: 'b', member: { memberId: 'b-1' }, cause: 'refused' })
  expect([view.check(650), view.check(50)]).toEqual(['wait', 'evict'])
})

test('a server that answers again during the roll call is spared', () => {
  const view = new View()
  view.miss('b')
  view.check(650)
  view.answer('b')
  expect(view.check(50)).toBe('spare')
})

test('a server that joins the roll call is spared, and is not suspected again until it has answered a ping', () => {
  const view = new View()
  view.miss('b')
  view.rebalance()
  expect(view.check(50)).toBe('spare')
  view.nowMs += 60_000
  expect(view.miss('b')).toBeNull()
  view.answer('b')
  expect(view.miss('b')).not.toBeNull()
})

test('a flaky link causes one roll call in five seconds', () => {
  const view = new View()
  const calledAtMs = []
  for (; view.nowMs < 12_000; view.nowMs += 500) {
    view.answer('b')
    if (view.miss('b')) calledAtMs.push(view.nowMs)
    view.rebalance()
  }
  expect(calledAtMs).toEqual([0, 5000, 10_000])
})

test('a server that has never answered, as with a wrong URL or token, is not suspected, and is reported once', () => {
  const view = new View(['c'])
  expect([view.miss('b'), view.obstacles(1000)]).toEqual([null, []])
  view.miss('b')
  expect(view.obstacles(1000)).toEqual(['it has not answered since it last joined the group'])
  view.rebalance()
  expect([view.miss('b'), view.obstacles()]).toEqual([null, []])
})

test.each(['a', 'b'])('a URL that two servers advertise, %s, is reported and never suspected', (url) => {
  const view = new View()
  view.rebalance(['b', 'c', url])
  view.answer(url)
  expect(view.detector.takeUnevictable(2000)).toMatchObject([{ url, cause: 'several servers advertise this URL' }])
  expect(view.miss(url)).toBeNull()
})

test('an eviction that Kafka has refused is not tried again', () => {
  const view = new View()
  view.miss('b')
  view.detector.noteEvictionTried('b')
  expect([view.obstacles(60_000), view.miss('b')]).toEqual([[], null])
})

test('a suspect has longer to join when Kafka is slow', () => {
  const view = new View()
  view.miss('b')
  expect([view.check(1500, { everyMs: 300 }), view.check(300, { everyMs: 300 })]).toEqual(['wait', 'evict'])
})

test('an answer from another server does not count for the one that was pinged', () => {
  const view = new View(['c'])
  view.answer('b', { url: 'c' })
  expect([view.detector.answeringCount, view.miss('b')]).toEqual([1, null])
})

test('a server that dies just after a rebalance is suspected', () => {
  const view = new View()
  view.rebalance()
  expect(view.miss('b')).not.toBeNull()
})

test('the suspect is the process that answered last', () => {
  const view = new View()
  view.answer('b', { member: { memberId: 'b-2' } })
  expect(view.miss('b').member.memberId).toBe('b-2')
})

test.each(['a', 'c'])('a server is not suspected while its standby on %s is cold', (url) => {
  const view = new View()
  const warm = view.warm[url]
  view.warm[url] = []
  view.warm.b = [0, 1, 2]
  view.answer('b')
  view.answer('c')
  expect(view.miss('b')).toBeNull()
  expect(view.obstacles()).toEqual([`its shard ${warm} has no warm standby`])
  view.warm[url] = warm
  view.answer('c')
  expect(view.miss('b')).not.toBeNull()
})

test('a server that has lost touch with two others evicts neither', () => {
  const view = new View()
  view.warm.a = [1, 2]
  view.miss('b')
  view.detector.noteFailure('c', 'refused', view.nowMs)
  expect([view.check(50, { answering: [] }), view.miss('c')]).toEqual(['spare', null])
})

test('a server that is out of the group evicts nobody', () => {
  const view = new View()
  view.miss('b')
  view.rebalance([])
  expect(view.check(50)).toBe('spare')
})

test.each([
  ['Kafka has not begun the rebalance', { isPending: false }],
  ['this server or Kafka is stalled', { everyMs: 750 }],
  ['a third server is stalled', { answering: [] }],
])("the suspect's time starts again when %s", (_, trouble) => {
  const view = new View()
  view.miss('b')
  expect([view.check(3000, trouble), view.check(650), view.check(50)]).toEqual(['wait', 'wait', 'evict'])
})

test('a peer that has never answered may be settled, until it has been silent for ten seconds', () => {
  const { detector } = new View([])
  for (const url of ['b', 'c']) detector.noteFailure(url, 'no such name', 1000)
  expect([10_999, 11_000].map((nowMs) => detector.mayHaveSettledPeer(nowMs))).toEqual([true, false])
})
