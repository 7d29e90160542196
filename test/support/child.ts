import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { until } from './until'

/** A real process, and what it has printed. */
export class Child {
  stdout = ''
  stderr = ''

  constructor(command, args, { input, ...options } = {}) {
    this.child = spawn(command, args.map(String), { ...options, env: { ...process.env, ...options.env } })
    this.child.stdout.setEncoding('utf8').on('data', (text) => (this.stdout += text))
    this.child.stderr.setEncoding('utf8').on('data', (text) => (this.stderr += text))
    this.child.stdin.on('error', () => {})
    if (input !== undefined) this.child.stdin.end(input)
    this.exited = once(this.child, 'close').then(([code, signal]) => (this.exit = code ?? signal))
  }

  /** Waits for it to print something, and returns the match. */
  says(pattern, timeoutMs) {
    return until(() => {
      const match = pattern.exec(this.stdout + this.stderr)
      if (!match && this.exit !== undefined) {
        throw new Error(`it exited with ${this.exit} before saying ${pattern}`)
      }
      return match
    }, timeoutMs).catch((error) => Promise.reject(new Error(`${error.message}\n${this.stderr.slice(-2000)}`)))
  }

  async outcome() {
    return { code: await this.exited, stdout: this.stdout, stderr: this.stderr }
  }

  /** Resolves to its stdout, if it exits with 0. */
  async output() {
    if ((await this.exited) !== 0) throw new Error(`it exited with ${this.exit}:\n${this.stdout}${this.stderr}`)
    return this.stdout
  }

  /** Resolves to the exit code, or the name of the signal that ended it. */
  kill(signal = 'SIGKILL') {
    this.child.kill(signal)
    return this.exited
  }
}
