import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, type FSWatcher, watch } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { parseDuration } from '../../model/time/duration'
import { messageOf } from '../../support/logger'
import { packagePath } from '../../support/package-files'
import { WORKER_DEFAULTS } from '../../worker/worker'
import { printToStderr } from '../output'
import { UsageError } from '../process'
import type { Envelope, FromHandlersProcess } from './handlers-process'

const SOURCE_FILE = /\.[cm]?[jt]sx?$|^tsconfig.*\.json$/
/** An editor can write a file several times in one save. */
const SETTLE_MS = 100
/** A process that is still there this long after it was told to stop is stuck, as in an endless loop. */
const KILL_AFTER_MS = parseDuration(WORKER_DEFAULTS.drainTimeout) + 5000

/**
 * Runs a handlers module, and runs it anew when a source file changes in its folder, or in that of a TypeScript file
 * that it imports. Each version has a process of its own, since Node cannot unload a module, nor close the
 * connections that it has opened.
 */
export class ReloadingWorker {
  types: string[] = []
  private current: ChildProcess | null = null
  private loading: ChildProcess | null = null
  private brokers: string | null = null
  private isOutdated = false
  private readonly children = new Set<ChildProcess>()
  private readonly watchers = new Map<string, FSWatcher>()
  private timer: NodeJS.Timeout | undefined
  private reloading: Promise<void> = Promise.resolve()
  private isStopped = false

  constructor(private readonly file: string) {
    process.once('exit', () => this.children.forEach((child) => child.kill('SIGKILL')))
  }

  /** Throws if the module cannot be used. */
  async loadAndWatch(): Promise<void> {
    await this.load()
    this.watchFolderOf(resolve(this.file))
  }

  async start(brokers: string): Promise<void> {
    await this.startCurrent(brokers)
    this.brokers = brokers
    if (this.isOutdated) this.planReload()
  }

  async stop(): Promise<void> {
    this.isStopped = true
    this.watchers.forEach((watcher) => watcher.close())
    clearTimeout(this.timer)
    this.loading?.kill('SIGKILL')
    const exits = Array.from(this.children, (child) => once(child, 'exit'))
    this.children.forEach(retire)
    await Promise.all(exits)
  }

  private watchFolderOf(file: string): void {
    const folder = dirname(file)
    if (this.isStopped || this.watchers.has(folder) || !existsSync(folder)) return
    this.watchers.set(
      folder,
      watch(folder, (_, name) => SOURCE_FILE.test(name ?? '') && this.planReload()),
    )
  }

  private planReload(): void {
    const { brokers } = this
    this.isOutdated = brokers === null
    if (brokers === null) return
    clearTimeout(this.timer)
    this.timer = setTimeout(() => {
      // A version that hangs while it loads must not hold up the next.
      this.loading?.kill('SIGKILL')
      this.reloading = this.reloading.then(() => this.reload(brokers))
    }, SETTLE_MS)
  }

  /** The version that runs is stopped only once the new one has loaded. */
  private async load(): Promise<void> {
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
    child.on(
      'message',
      (sent: Envelope | null) => sent?.duewheel && sent.files.forEach((file) => this.watchFolderOf(file)),
    )
    this.loading = child
    this.types = ((await answerOf(child).finally(() => (this.loading = null))) as { types: string[] }).types
    if (this.current) retire(this.current)
    this.current = child
  }

  private async startCurrent(brokers: string): Promise<void> {
    this.current!.send({ brokers })
    await answerOf(this.current!)
  }

  private async reload(brokers: string): Promise<void> {
    if (this.isStopped) return
    try {
      await this.load()
      await this.startCurrent(brokers)
      printToStderr(`Reloaded ${this.file}: ${this.types.join(', ')}`)
    } catch (error) {
      if (!this.isStopped) printToStderr(`Not reloaded: ${messageOf(error)}`)
    }
  }
}

function retire(child: ChildProcess): void {
  if (child.connected) child.disconnect()
  setTimeout(() => child.kill('SIGKILL'), KILL_AFTER_MS).unref()
}

function answerOf(child: ChildProcess): Promise<FromHandlersProcess> {
  return new Promise((resolve, reject) => {
    child.once('exit', () => reject(new Error('the process of the handlers module has ended')))
    child.on('message', function onMessage(sent: Envelope | null) {
      const message = sent?.duewheel
      if (message === undefined) return
      child.off('message', onMessage)
      if (typeof message === 'string' || !('error' in message)) return resolve(message)
      retire(child)
      reject(message.isUsageError ? new UsageError(message.error) : new Error(message.error))
    })
  })
}
