import { on } from 'node:events'
import { rmSync } from 'node:fs'
import { freePorts } from '../../src/local-kafka/ports'
import { until } from '../harness/rig'

/** Starts a peer's real server. Its module says how to do that, how to add jobs, and how to work them. */
export async function openPeer(rig, name, { handler = 'empty', concurrency }) {
  // Loaded on use, since the peers need not be installed.
  const peer = require(`./${name}`).default
  const { directory } = rig.place(name)
  const [port] = await freePorts(1)
  const server = await peer.startServer(rig, directory, port)
  const client = await peer.connect(port)
  const workers = []
  return {
    get pids() {
      return { 'the server': server.pid, ...(workers.length > 0 && { 'the worker': workers.map(({ pid }) => pid) }) }
    },
    add: client.add,
    stored: async () => Date.now(),
    async startWorkers(tally) {
      await client.tidy?.()
      // With no number of slots, a peer has those that suit it for empty handlers.
      const slots = concurrency ? [Math.ceil(concurrency / peer.processes)] : []
      const args = [...process.execArgv, require.resolve('./peer-worker'), name, port, handler, ...slots]
      const options = { stdio: ['ignore', 'ignore', 'inherit', 'ipc'], env: { ...process.env, ...peer.env } }
      for (let count = 0; count < peer.processes; count++) {
        const worker = rig.spawn(process.execPath, args, options)
        workers.push(tally.listenTo(worker))
        for await (const [message] of on(worker, 'message')) if (message === 'ready') break
      }
    },
    async completed() {
      await until(`${name} has recorded every result`, client.isDrained, 5)
      return Date.now()
    },
    async close() {
      await Promise.all(workers.map((worker) => rig.stop(worker, 'SIGKILL')))
      await client.close()
      await rig.stop(server, 'SIGQUIT')
      rmSync(directory, { recursive: true })
    },
  }
}
