import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { onwardTrace } from '../../support/telemetry/tracing'
import { withResultVariables } from './exec-results'
import { type Handler, type JobAttempt, PermanentError } from './handler'
import { collect, collectEnd, resultOf } from './output'

/** `EX_DATAERR` in sysexits.h: the input is wrong, so trying again cannot help. */
const PERMANENT_EXIT_CODE = 65
const KILL_AFTER_MS = 5000
/** After the command has exited, for what a `tee` of its own may still write. */
const OUTPUT_WAIT_MS = 500
const ERROR_TEXT_LENGTH = 1500

/** Runs a shell command for each attempt. Nothing of a job is ever part of the command. */
export function execHandler(command: string): Handler {
  const groups = new Set<ChildProcess>()
  process.on('exit', () => groups.forEach((child) => signalGroup(child, 'SIGKILL')))

  const run = async (job: JobAttempt, resultVariables: Record<string, string>): Promise<unknown> => {
    // An abort while the results were being written has had no listener.
    job.signal.throwIfAborted()
    const env = { ...process.env, ...environmentOf(job), ...resultVariables }
    // Detached, so that it leads a process group, which can be ended whole.
    const child = spawn(command, { shell: true, detached: true, env })
    // One that could not be started has no streams, and says why a moment later.
    if (child.pid === undefined) await once(child, 'spawn')
    const stdout = collect(child.stdout)
    const stderr = collectEnd(child.stderr, ERROR_TEXT_LENGTH)
    // A command need not read its input.
    child.stdin.on('error', () => undefined).end(job.rawPayload)

    const abort = (): void => {
      signalGroup(child, 'SIGTERM')
      setTimeout(() => {
        signalGroup(child, 'SIGKILL')
        groups.delete(child)
        // A process that has left the group could hold them open.
        for (const stream of child.stdio) stream?.destroy()
      }, KILL_AFTER_MS).unref()
    }
    groups.add(child)
    job.signal.addEventListener('abort', abort)
    try {
      const [code, signal] = await ending(child)
      if (code === 0) return resultOf(stdout())
      const how = code === null ? `was ended by ${signal}` : `exited with ${code}`
      const message = [`the command ${how}`, stderr()].filter(Boolean).join(': ')
      throw code === PERMANENT_EXIT_CODE ? new PermanentError(message) : new Error(message)
    } finally {
      job.signal.removeEventListener('abort', abort)
      if (!job.signal.aborted) groups.delete(child)
    }
  }
  return (job) => withResultVariables(job, (variables) => run(job, variables))
}

/** A process that the command has left in the background holds its output open, and is not waited for. */
function ending(child: ChildProcess): Promise<[code: number | null, signal: string | null]> {
  return new Promise((resolve, reject) => {
    child.once('error', reject).once('exit', (code, signal) => {
      // The immediate lets output that is in the pipes be read first, should the timer be overdue.
      const timer = setTimeout(() => setImmediate(resolve, [code, signal]), OUTPUT_WAIT_MS)
      child.once('close', () => {
        clearTimeout(timer)
        resolve([code, signal])
      })
    })
  })
}

/** Not named `DUEWHEEL_…`, which a `duewheel` inside the command would take for its options. */
function environmentOf(job: JobAttempt): Record<string, string> {
  const trace = onwardTrace(job)
  return {
    ...(trace && { TRACEPARENT: trace.traceparent, TRACESTATE: trace.tracestate ?? '' }),
    JOB_ID: job.jobId,
    JOB_TYPE: job.type,
    JOB_RUN_KEY: job.runKey,
    JOB_SCHEDULED_TIME: job.scheduledTime.toISOString(),
    JOB_ATTEMPT: String(job.attempt),
    JOB_MAX_ATTEMPTS: String(job.maxAttempts),
    JOB_HEADERS: JSON.stringify(job.headers),
    JOB_CHILDREN: JSON.stringify(job.children),
  }
}

function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (process.platform === 'win32') child.kill(signal)
    else if (child.pid !== undefined) process.kill(-child.pid, signal)
  } catch {
    // All of it has ended already.
  }
}
