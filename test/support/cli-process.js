const { spawn } = require('node:child_process')
const { once } = require('node:events')
const { until } = require('./until')

const CLI = require.resolve('../../dist/cli/main')

/** The `duewheel` command, as a real process. */
class CliProcess {
  stdout = ''
  stderr = ''

  constructor(args, options = {}) {
    this.child = spawn(process.execPath, [CLI, ...args.map(String)], {
      ...options,
      env: { ...process.env, ...options.env },
    })
    this.child.stdout.on('data', (text) => (this.stdout += text))
    this.child.stderr.on('data', (text) => (this.stderr += text))
    this.exited = once(this.child, 'close').then(([code, signal]) => (this.exit = code ?? signal))
  }

  /** Waits for it to print something, and returns the match. */
  says(pattern, timeoutMs) {
    return until(() => {
      const match = pattern.exec(this.stdout + this.stderr)
      if (!match && this.exit !== undefined) {
        throw new Error(`it exited with ${this.exit} before saying ${pattern}:\n${this.stderr}`)
      }
      return match
    }, timeoutMs)
  }

  /** Resolves to the exit code, or the name of the signal that ended it. */
  kill(signal = 'SIGKILL') {
    this.child.kill(signal)
    return this.exited
  }
}

module.exports = { CliProcess }
