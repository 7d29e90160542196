import { ServerWindows } from '../../src/shard/core/queue/keyed/server-windows'

const START = { isStart: true, ranMsMax: 0 }
let server, woken, first, second

beforeEach(() => {
  server = new ServerWindows()
  woken = []
  ;[first, second] = [0, 1].map((shard) =>
    server.join({ shard, partitionsOf: () => [shard], wake: () => woken.push(shard) }).of('hook'),
  )
})

function send(window, sequence, uptimeMs) {
  expect(window.beginSending(['normal'], uptimeMs)).toBeGreaterThan(0)
  window.noteSent(sequence, uptimeMs)
  window.announce([], uptimeMs)
}

test("one shard's report wakes the shard that waits for the room", () => {
  send(first, 1, 0)
  second.announce(['normal'], 0)
  server.wakeShardsWithRoom(0)
  expect(woken).toEqual([])
  first.noteHeard(1, START, 50)
  server.wakeShardsWithRoom(50)
  expect(woken).toEqual([1])
})

test('the shard that hears the reports cannot keep the window to itself', () => {
  second.announce(['normal'], 0)
  send(first, 1, 0)
  // A report makes room for two, but only for a moment.
  first.noteHeard(1, START, 900)
  send(first, 2, 900)
  expect(second.hasRoom(['normal'], 950)).toBe(true)
  send(second, 1, 950)
  expect(second.hasRoom(['normal'], 950)).toBe(false)
})

test('a shard that hangs loses its turn, and one that leaves frees its room', () => {
  first.announce(['high'], 0)
  expect([1000, 2000].map((uptimeMs) => second.hasRoom(['low'], uptimeMs))).toEqual([false, true])
  send(first, 1, 3000)
  expect(second.hasRoom(['low'], 3000)).toBe(false)
  server.leave(0)
  expect(second.hasRoom(['low'], 3000)).toBe(true)
})

test("an execution that is lost in one shard's partition blocks the others only until a probe is answered", () => {
  send(first, 1, 0)
  expect(second.hasRoom(['normal'], 500)).toBe(false)
  send(second, 1, 1000)
  second.noteHeard(1, START, 1050)
  expect(second.hasRoom(['normal'], 3000)).toBe(true)
})

test('each worker has a window of its own', () => {
  server.assign('hook', new Map([0, 1].map((partition) => [partition, `worker-${partition}`])))
  send(first, 1, 0)
  expect([first, second].map((window) => window.hasRoom(['normal'], 100))).toEqual([false, true])
})
