import { InputBarrier } from '../../src/shard/driver/input-barrier'

const DAY_MS = 86_400_000

test('it asks again for a time that only a clock that was ahead has reached', async () => {
  let instant = { now: 0, uptimeMs: 0 }
  let applied = 0
  let notify
  const environment = {
    names: { status: 'status' },
    shard: 0,
    ownedShardCount: () => 1,
    clock: { now: () => instant.now, uptimeMs: () => instant.uptimeMs },
    log: { end: async () => 5, peek: async () => ({ batches: [], nextOffset: 5 }) },
  }
  const intake = { appliedOffset: () => applied, isBehind: () => applied < 5, isOneStepFrom: () => applied === 5 }
  const { signal } = new AbortController()
  const barrier = new InputBarrier(environment, 'status', intake, Promise.resolve(), signal, () => notify())

  async function want(time, now) {
    instant = { now, uptimeMs: instant.uptimeMs + 1000 }
    barrier.update(instant)
    if (barrier.probeIfNeeded(time, instant)) await new Promise((resolve) => (notify = resolve))
    barrier.update(instant)
  }

  await want(DAY_MS, DAY_MS + 1000)
  expect(barrier).toMatchObject({ knownUpTo: DAY_MS + 1000, appliedUpTo: 0 })
  applied = 5
  await want(2000, 2000)
  expect(barrier.appliedUpTo).toBe(2000)
  await want(DAY_MS, 2 * DAY_MS)
  expect(barrier.appliedUpTo).toBe(2 * DAY_MS)
})
