import type { Context } from '../context'
import type { Ending } from '../end-run'
import type { Hold, Job, Run } from '../job'

/** Null lets the run pass. */
export type Verdict = Hold | Ending | null

/**
 * One reason why a run may not start. A gate changes nothing, and is asked again at every input of the job. If only time
 * can change its verdict, its hold needs an `until`, or the job a wakeup.
 */
export type Gate = (job: Job, run: Run, context: Context) => Verdict

export function isEnding(verdict: Verdict): verdict is Ending {
  return verdict !== null && 'outcome' in verdict
}

/** The time up to which the gates may act for this run. A command that is still unread could change anything later. */
export function judgedTimeOf(run: Run, { front, commandsUpTo }: Context): number {
  return front?.run === run ? front.at : commandsUpTo
}
