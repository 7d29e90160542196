/** A time that the watermark will move to, once it is safe. */
interface Goal {
  time: number
  /** The last time at which an occurrence that was due before the goal was given a row. That row lies at this time. */
  lateAt: number
  /** Since when all rows up to `lateAt` have been dispatched. Their jobs' next occurrences may not be planned yet. */
  dispatchedAt: number | null
}

/**
 * Finds the watermark: a time before which everything that was due has been dispatched. It must never be early.
 *
 * The time of the first undispatched row would be early. Take a job that runs every second on a shard that is a minute
 * behind. Its 09:00:00 row is dispatched at 09:01:00. Its 09:00:01 occurrence has no row until a `plan` chore makes
 * one, and that row then lies at 09:01:00, since no row may lie in the past. The lanes seem up to date, yet 59
 * overdue occurrences are still to come.
 *
 * Waiting until nothing is planned late would not work either, since a busy shard always has something that is. So the
 * watermark fixes a goal, and moves to it once two things have happened in order: every row that was made late for an
 * occurrence before the goal has been dispatched, and every `plan` chore up to that moment has been done. A late
 * occurrence from before the goal starts the wait again. Later ones do not.
 */
export class Watermark {
  private goal: Goal | null = null

  /** `lateAt` is the last time at which any occurrence may have been planned after it was due. */
  constructor(private lateAt: number) {}

  noteLatePlan(dueAt: number, now: number): void {
    this.lateAt = now
    if (this.goal && dueAt < this.goal.time) this.goal = { time: this.goal.time, lateAt: now, dispatchedAt: null }
  }

  /** The clock has gone back. */
  rewind(now: number): void {
    this.lateAt = Math.min(this.lateAt, now)
    this.goal = null
  }

  /** Takes the times of the first undispatched row and the first `plan` chore. Returns the goal if it is reached, or 0. */
  reached(now: number, dueFrontAt: number, planFrontAt: number): number {
    const frontAt = Math.min(dueFrontAt, now)
    const goal = (this.goal ??= { time: frontAt, lateAt: this.lateAt, dispatchedAt: null })
    if (frontAt < goal.time || frontAt <= goal.lateAt) goal.dispatchedAt = null
    else goal.dispatchedAt ??= now
    if (goal.dispatchedAt === null || planFrontAt <= goal.dispatchedAt) return 0
    this.goal = null
    return goal.time < frontAt ? Math.max(goal.time, this.reached(now, dueFrontAt, planFrontAt)) : goal.time
  }
}
