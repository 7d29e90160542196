import { type ChildProcess, spawn } from 'node:child_process'
import { createInterface } from 'node:readline'

const STDERR_KEPT_LENGTH = 2000

/** The worker under test. Signals go to its whole process group, since a command such as `go run` passes none on. */
export class WorkerProcess {
  readonly lines: string[] = []
  /** The end of what it has written there. */
  stderr = ''
  /** Its exit code, the signal that ended it, or why it could not start. Null while it runs. */
  ending: number | string | null = null
  readonly ended: Promise<void>
  private readonly child: ChildProcess

  constructor([command, ...args]: readonly string[], env: NodeJS.ProcessEnv) {
    const child = (this.child = spawn(command!, args, { env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] }))
    createInterface(child.stdout).on('line', (line) => this.lines.push(line.trim()))
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_KEPT_LENGTH)
    })
    // Its own process group would otherwise outlive a crash of this process.
    const kill = (): void => this.signal('SIGKILL')
    process.once('exit', kill)
    child.once('close', () => process.off('exit', kill))
    this.ended = new Promise<number | string>((resolve) => {
      child.on('error', ({ message }) => resolve(message)).on('close', (code, signal) => resolve(code ?? signal!))
    }).then((ending) => void (this.ending = ending))
  }

  signal(name: NodeJS.Signals): void {
    if (this.ending !== null || this.child.pid === undefined) return
    try {
      process.kill(-this.child.pid, name)
    } catch {
      // It has exited just now.
    }
  }
}
