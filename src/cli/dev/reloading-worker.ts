import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import { type FSWatcher, watch } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { messageOf } from '../../support/logger'
import { packagePath } from '../../support/package-files'
import { printToStderr } from '../output'
import { UsageError } from '../process'
import { FromHandlersProcess } from './handlers-process'

const SOURCE_FILE = /\.[cm]?[jt]sx?$/
/** An editor can write a file several times in one save. */
const SETTLE_MS = 100

/**
 * Runs a handlers module, and runs it anew when a source file in its folder changes. Each version has a process of its
 * own, since Node cannot unload a module, nor close the connections that it has opened.
 */
export class ReloadingWorker {
  types: string[] = []
  private current: ChildProcess | null = null
  private readonly children = new Set<ChildProcess>()
  private watcher: FSWatcher | undefined
  private timer: NodeJS.Timeout | undefined
  private reloading: Promise<void> = Promise.resolve()
  private isStopped = false

  constructor(private readonly file: string) {}

  /** Throws if the module cannot be used. The version that runs is stopped only once the new one has loaded. */
  async load(): Promise<void> {
    const child = fork(packagePath('dist/cli/dev/handlers-process.js'), [this.file], {
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    })
    this.children.add(child)
    child.once('exit', () => {
      this.children.delete(child)
      if (child === this.current && !this.isStopped) {
        printToStderr(`The worker has exited. Save ${this.file} to start it again.`)
      }
    })
    this.types = ((await answerOf(child)) as { types: string[] }).types
    const previous = this.current
    this.current = child
    if (previous?.connected) previous.disconnect()
  }

  async start(brokers: string): Promise<void> {
    this.current!.send({ brokers })
    await answerOf(this.current!)
    this.watcher ??= watch(dirname(resolve(this.file)), (_, name) => {
      if (!SOURCE_FILE.test(name ?? '')) return
      clearTimeout(this.timer)
      this.timer = setTimeout(() => void (this.reloading = this.reloading.then(() => this.reload(brokers))), SETTLE_MS)
    })
  }

  async stop(): Promise<void> {
    this.isStopped = true
    this.watcher?.close()
    clearTimeout(this.timer)
    const exits = Array.from(this.children, (child) => once(child, 'exit'))
    for (const child of this.children) if (child.connected) child.disconnect()
    await Promise.all(exits)
  }

  private async reload(brokers: string): Promise<void> {
    if (this.isStopped) return
    try {
      await this.load()
      await this.start(brokers)
      printToStderr(`Reloaded ${this.file}: ${this.types.join(', ')}`)
    } catch (error) {
      if (!this.isStopped) printToStderr(`Not reloaded: ${messageOf(error)}`)
    }
  }
}

function answerOf(child: ChildProcess): Promise<FromHandlersProcess> {
  return new Promise((resolve, reject) => {
    child.once('exit', () => reject(new Error('the handlers module has ended its process')))
    child.once('message', (message: FromHandlersProcess) => {
      if (typeof message === 'string' || !('error' in message)) return resolve(message)
      child.disconnect()
      reject(message.isUsageError ? new UsageError(message.error) : new Error(message.error))
    })
  })
}
