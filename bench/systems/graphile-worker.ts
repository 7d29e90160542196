import * as graphile from 'graphile-worker'
import { startPostgres, urlOf, watchTable } from './postgres'

/** Batched as its performance guide advises. It finds a job that comes due only by polling, by default every 2 s. */
const WORKER = {
  concurrentJobs: 24,
  maxPoolSize: 25,
  pollInterval: 10,
  localQueue: { size: 500 },
  completeJobBatchDelay: 0,
  failJobBatchDelay: 0,
}

/** Its own prints a line for each job. */
const logger = new graphile.Logger(() => (level, text) => level === 'error' && console.error(text))

async function connect(port) {
  const tools = await graphile.makeWorkerUtils({ connectionString: urlOf(port), logger })
  await tools.migrate()
  const table = watchTable(port, 'graphile_worker._private_jobs', 'true')
  return {
    ...table,
    add: (payloads) =>
      tools.addJobs(payloads.map((payload) => ({ identifier: 'bench', runAt: new Date(payload.due), payload }))),
    close: () => Promise.all([tools.release(), table.close()]),
  }
}

function work(port, handle) {
  const preset = { worker: { ...WORKER, connectionString: urlOf(port) } }
  return graphile.run({ preset, logger, parsedCronItems: [], taskList: { bench: handle } })
}

export default { processes: 2, startServer: startPostgres, connect, work }
