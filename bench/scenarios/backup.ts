import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { count } from '../harness/progress'
import { flushDisks } from '../harness/rig'
import { diskBytes, peakMemoryMib } from '../harness/usage'
import { rateOf } from '../harness/work'
import { Duewheel } from '../systems/duewheel'
import { fill, openNamespace } from './stored'

const MEMORY_POLL_MS = 50

/** From the start of its process to its end. */
async function timeCommand({ rig, build, names }, command, directory, jobs, results) {
  flushDisks()
  const place = ['--brokers', rig.kafka.brokers, '--namespace', names.namespace]
  const profiling = rig.profile ? ['--cpu-prof', `--cpu-prof-dir=${join(rig.profile, command)}`] : []
  const args = [...profiling, join(build, 'dist/cli/main.js'), command, directory, ...place]
  const [startedAt, child] = [Date.now(), spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'inherit'] })]
  let peakMib = 0
  const timer = setInterval(() => (peakMib = peakMemoryMib(child) || peakMib), MEMORY_POLL_MS)
  const [code] = await once(child, 'exit').finally(() => clearInterval(timer))
  if (code !== 0) throw new Error(`${command} exited with ${code}`)
  results.figure(`${command}, jobs/s`, rateOf(jobs, startedAt, Date.now()))
  results.figure(`${command}: peak memory, MiB`, peakMib)
}

export default {
  jobs: 10_000_000,
  title: (jobs) => `${count(jobs)} small jobs, backed up and restored into another namespace`,
  async run(rig, options, results) {
    const { jobs } = options
    const { directory } = rig.place('backup')
    const source = await openNamespace(rig, options)
    await fill(source, 0, jobs)
    await timeCommand(source, 'backup', directory, jobs, results)
    results.sizes({ files: diskBytes(directory) }, jobs, 'of the backup')
    await source.close()

    const target = new Duewheel(rig, options)
    await timeCommand(target, 'restore', directory, jobs, results)
    const startedAt = Date.now()
    await target.startServer()
    results.figure('a server is ready after that, jobs/s', rateOf(jobs, startedAt, Date.now()))
    const { counts } = await target.client.operations.stats()
    if (counts.pending !== jobs) throw new Error(`${counts.pending} of ${jobs} jobs were restored`)
    await target.close()
    rmSync(directory, { recursive: true })
  },
}
