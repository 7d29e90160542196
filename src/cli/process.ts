import { spawnSync } from 'node:child_process'

/** The user typed something that cannot work. The exit code is 2. */
export class UsageError extends Error {
  override readonly name = 'UsageError'
}

/** npm and shells forward a signal that the terminal has already sent, so a repeat this soon is ignored. */
const DUPLICATE_SIGNAL_MS = 1000

/** Resolves on SIGINT or SIGTERM. A second signal exits the process at once. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    let firstAtMs: number | null = null
    const onSignal = (): void => {
      firstAtMs ??= performance.now()
      if (performance.now() - firstAtMs > DUPLICATE_SIGNAL_MS) process.exit(1)
      resolve()
    }
    process.on('SIGINT', onSignal).on('SIGTERM', onSignal)
  })
}

const PARENT_CHECK_MS = 250

/** Resolves when the npm process that started this one has died. An npm killed with SIGKILL forwards no signal. */
export function npmGone(): Promise<void> {
  const { ppid, env } = process
  return new Promise((resolve) => {
    if (env.npm_lifecycle_event === undefined) return
    // With some shells, the parent is the shell and npm is the grandparent.
    const { stdout } = spawnSync('ps', ['-o', 'ppid=', '-o', 'comm=', '-p', String(ppid)], { encoding: 'utf8' })
    const npmPid = Number(/^ *(\d+) \S*sh$/m.exec(stdout)?.[1] ?? ppid)
    setInterval(() => {
      if (process.ppid !== ppid || !isAlive(npmPid)) resolve()
    }, PARENT_CHECK_MS).unref()
  })
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ESRCH'
  }
}
