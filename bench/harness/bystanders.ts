import { setTimeout as sleep } from 'node:timers/promises'
import { until } from './rig'

const INTERVAL_MS = 50
const AHEAD_MS = 500

/** Runs `work` while a few jobs of another type come due, and resolves to how late their handlers started. */
export async function latenessDuring(system, work) {
  const lateness = []
  const handler = ({ scheduledTime }) => void lateness.push(Date.now() - scheduledTime)
  await system.startOwnWorker(handler, 100, 'bystander')
  // The first one makes the type's topic, and is not counted.
  await system.client.schedule({ type: 'bystander' })
  await until('the first other job has run', async () => lateness.pop() !== undefined)

  let [isDone, sentCount] = [false, 0]
  const working = work().finally(() => (isDone = true))
  for (; !isDone; sentCount++) {
    await system.client.schedule({ type: 'bystander', runAt: Date.now() + AHEAD_MS })
    await Promise.race([working, sleep(INTERVAL_MS)])
  }
  await working
  await until('the other jobs have run', async () => lateness.length === sentCount)
  return Float32Array.from(lateness)
}
