import { setTimeout as sleep } from 'node:timers/promises'
import { PgBoss } from 'pg-boss'
import { startPostgres, urlOf, watchTable } from './postgres'

const QUEUE = 'bench'
/** The shortest that it accepts. Several pollers, out of step with each other, make up for that. */
const POLL_MS = 500
const POLLERS_MIN = 4
const WORK = { burstWhenBatchFull: true, pollingIntervalSeconds: POLL_MS / 1000 }

const startBoss = (port) =>
  new PgBoss({ connectionString: urlOf(port), schedule: false }).on('error', console.error).start()

async function connect(port, policy) {
  const boss = await startBoss(port)
  await boss.createQueue(QUEUE, { policy })
  const table = watchTable(
    port,
    `pgboss.${(await boss.getQueue(QUEUE)).table}`,
    `name = '${QUEUE}' and state < 'completed'`,
  )
  return {
    ...table,
    add: (payloads) =>
      boss.insert(
        QUEUE,
        payloads.map((data) => ({ startAfter: new Date(data.due), singletonKey: data.key, data })),
      ),
    close: () => Promise.all([boss.stop(), table.close()]),
  }
}

/** A poller runs one batch at a time. pg-boss keeps no log for a job, so a handler logs to the console. */
async function work(port, handle, batchSize, slots = 0) {
  const boss = await startBoss(port)
  const pollers = Math.max(Math.ceil(slots / batchSize), POLLERS_MIN)
  for (let poller = 0; poller < pollers; poller++, await sleep(POLL_MS / pollers)) {
    await boss.work(QUEUE, { ...WORK, batchSize }, async (jobs) => {
      await Promise.all(jobs.map(({ data }) => handle(data, console)))
    })
  }
}

export const pgBoss = ({ policy, batchSize }) => ({
  processes: 1,
  startServer: startPostgres,
  connect: (port) => connect(port, policy),
  work: (port, handle, slots) => work(port, handle, batchSize, slots),
})

export default pgBoss({ policy: 'standard', batchSize: 1000 })
