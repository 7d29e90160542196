import * as graphile from 'graphile-worker'
import { startPostgres, urlOf, watchTable } from './postgres'

/** Batched as its performance guide advises. It finds a job that comes due only by polling, by default every 2 s. */
const WORKER = {
  maxPoolSize: 25,
  pollInterval: 10,
  localQueue: { size: 500 },
  completeJobBatchDelay: 0,
  failJobBatchDelay: 0,
}

const logger = new graphile.Logger(() => (level, text) => level === 'error' && console.error(text))
/** Or it would format a line of its own for each job. */
const env = { NO_LOG_SUCCESS: '1' }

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

/** It keeps no log for a job, so a handler logs to the console. */
function work(port, handle, concurrentJobs = 24) {
  const preset = { worker: { ...WORKER, concurrentJobs, connectionString: urlOf(port) } }
  return graphile.run({
    preset,
    logger,
    parsedCronItems: [],
    taskList: { bench: (payload) => handle(payload, console) },
  })
}

export default { processes: 2, env, startServer: startPostgres, connect, work }
