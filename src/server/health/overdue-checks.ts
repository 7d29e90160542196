import type { Finding } from '../../model/overview'
import { overdueText } from '../../model/overdue'
import { OVERDUE_JOBS_NAMED_MAX } from '../../shard/queries/alerts'
import { counted } from '../../support/plural'
import { type Facts, vitalsOf } from './facts'

export function* overdueRuns(facts: Facts): Generator<Finding> {
  const named = facts.servers
    .flatMap(({ report }) => report?.overdue ?? [])
    .sort((left, right) => left.scheduledTime - right.scheduledTime)
    .slice(0, OVERDUE_JOBS_NAMED_MAX)
  for (const { jobId, type, scheduledTime, reason } of named) {
    const pause = facts.config.get(type)?.isPaused ? 'type' : facts.isPaused ? 'namespace' : null
    yield {
      severity: 'error',
      code: 'run_overdue',
      type,
      message: `The job ${JSON.stringify(jobId)} is overdue. Its run of ${new Date(scheduledTime).toISOString()} ${overdueText(reason, pause)}.`,
      advice: '"duewheel get" shows its attempts, and what it waits for.',
    }
  }
  const restCount = vitalsOf(facts).reduce((sum, vitals) => sum + (vitals?.overdueJobs ?? 0), 0) - named.length
  if (named.length < OVERDUE_JOBS_NAMED_MAX || restCount <= 0) return
  yield {
    severity: 'error',
    code: 'run_overdue',
    message: `There ${restCount === 1 ? 'is' : 'are'} ${counted(restCount, 'more overdue job')}.`,
    advice: 'Each has had a run.overdue event on the status topic.',
  }
}
