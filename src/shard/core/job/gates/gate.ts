import type { CalendarsByName } from '../../../../model/calendars'
import type { Context } from '../context'
import type { ChoreLane } from '../inputs'
import { type Hold, type Job, type Run, type RunEnding, typeOfRun } from '../job'

/** Null lets the run pass. */
export type Verdict = Hold | RunEnding | null

/** One reason why a run may not start. A gate changes nothing. */
export interface Gate {
  /** It is asked about each run that has not started, at every input of the job. */
  judge(job: Job, run: Run, context: Context): Verdict
  /** For a gate whose verdict can change with time alone: when it must be asked again. */
  wakeup?(job: Job, calendars: CalendarsByName): Wakeup | null
}

/** A time at which a job must be looked at although no input comes. persist/ keeps a chore for each. */
export interface Wakeup {
  /** `deadline` suits any gate: it waits for the job's commands and reports, and then has the job judged. */
  lane: ChoreLane
  at: number
  /** If that time has passed and the job still wants the wakeup, it comes again after this long. Null for never. */
  againMs: number | null
}

/** Rounds a wakeup's time up, so that many jobs share one chore. */
export function justAfter(time: number, unitMs: number): number {
  return Math.ceil((time + 1) / unitMs) * unitMs
}

export function isEnding(verdict: Verdict): verdict is RunEnding {
  return verdict !== null && 'outcome' in verdict
}

/** While its job or its type is paused, a run's time passes with no effect. What follows is decided when the pause ends. */
export function hasComeDue(job: Job, run: Run, context: Context): boolean {
  return run.dueAt <= context.commandsUpTo && !job.isPaused && !context.typeConfigOf(typeOfRun(job, run))?.isPaused
}

/** The time up to which the gates may act for this run. A command that is still unread could change anything later. */
export function judgedTimeOf(run: Run, { front, commandsUpTo }: Context): number {
  return front?.run === run ? front.at : commandsUpTo
}
