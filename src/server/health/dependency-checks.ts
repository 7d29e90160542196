import { cycleText, findCycles } from '../../model/cycles'
import { endedCount } from '../../model/dependencies'
import { missingCommandsText } from '../../model/job-view'
import type { Finding } from '../../model/overview'
import { HOUR_MS, MINUTE_MS, roughDuration } from '../../model/time/duration'
import type { HeldBackJob } from '../../shard/queries/held-back-jobs'
import { counted } from '../../support/plural'
import type { Facts } from './facts'

// Jobs that wait for other jobs, and may wait for ever.
const NAMED_MAX = 5
const LONG_WAIT_MS = HOUR_MS
const LONG_CALL_MS = 5 * MINUTE_MS

export function* stuckDependencies({ servers, now }: Facts): Generator<Finding> {
  const shards = servers.flatMap(({ report }) => report?.heldBack ?? [])
  const jobs = shards.flatMap((shard) => shard.jobs)

  for (const cycle of findCycles(jobs).slice(0, NAMED_MAX)) {
    yield {
      severity: 'warning',
      code: 'dependency_cycle',
      message: `These jobs wait for each other, so none can run: ${cycleText(cycle)}.`,
      advice: 'Cancel or trigger one of them, or change its "after".',
    }
  }

  for (const { jobId, type, children, childCounts, changedAt } of jobs
    .filter((job) => lacksChildren(job, now))
    .slice(0, NAMED_MAX)) {
    const expected = children === 'open' ? 'has not been told how many to expect' : `expects ${children}`
    yield {
      severity: 'warning',
      code: 'children_missing',
      type,
      message: `The job ${JSON.stringify(jobId)} ${expected}, and has had only ${endedCount(childCounts)} children. None has come for ${roughDuration(now - changedAt)}.`,
      advice: 'Schedule the rest, correct its "children" with an update, or cancel it.',
    }
  }

  const lacksCommands = ({ callWait }: HeldBackJob): boolean =>
    !!callWait && now - Date.parse(callWait.since) >= LONG_CALL_MS
  const held = jobs.filter(lacksCommands)
  for (const [index, { jobId, type, callWait }] of held.slice(0, NAMED_MAX).entries()) {
    const restCount = index === NAMED_MAX - 1 ? held.length - NAMED_MAX : 0
    const rest = restCount > 0 ? ` Calls hold at least ${counted(restCount, 'more job')}.` : ''
    yield {
      severity: 'warning',
      code: 'commands_missing',
      type,
      message: `The job ${JSON.stringify(jobId)} waits for ${missingCommandsText(callWait!)}.${rest}`,
      advice: '"duewheel rejected" lists what was refused. Send what is missing again, or trigger or cancel the job.',
    }
  }

  // The checks above saw only the jobs that have waited longest. If even the last of those is old, the next may be too.
  const last = shards.find((shard) => !shard.isComplete && now - shard.jobs.at(-1)!.from >= LONG_WAIT_MS)?.jobs.at(-1)
  if (!last) return
  yield {
    severity: 'warning',
    code: 'long_waits',
    message: `Too many jobs have waited over an hour for other jobs to check them all. ${JSON.stringify(last.jobId)} is one.`,
    advice: '"duewheel get" says what a job waits for. "expire_after" ends such waits.',
  }
}

function lacksChildren({ children, childCounts, changedAt }: HeldBackJob, now: number): boolean {
  const isShort = children === 'open' || endedCount(childCounts) < (children ?? 0)
  return isShort && childCounts.unfinished === 0 && now - changedAt >= LONG_WAIT_MS
}
