import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { installed } from '../../test/ecosystem/install'
import { until } from '../harness/rig'
import { Duewheel } from './duewheel'

/** As `Duewheel`, with workers of the Go SDK, over HTTP. Their handlers log nothing. */
export class DuewheelGo extends Duewheel {
  /** The worker is built before any job has a due time, since Go's first build on a machine is slow. */
  static async open(rig, options) {
    const system = await super.open(rig, options)
    system.program = join(system.directory, 'go-worker')
    execFileSync(installed.go(), ['build', '-o', system.program], { cwd: join(__dirname, 'go-worker') })
    return system
  }

  async startWorkers(tally, { handlerMs = this.handler === 'real' ? 1000 : 0, workerCount = 1 } = {}) {
    const args = ['-workers', workerCount, '-slots', this.concurrency, '-handler', `${handlerMs}ms`]
    const env = { ...process.env, DUEWHEEL_URL: this.servers[0].url }
    const worker = this.rig.spawn(this.program, args, { stdio: ['ignore', 'pipe', 'inherit'], env })
    createInterface(worker.stdout).on('line', (line) => worker.emit('message', JSON.parse(line)))
    this.workers.push(tally.listenTo(worker))
    await until('the server is in the group', () => this.hasGroupMember(), 100)
  }
}
