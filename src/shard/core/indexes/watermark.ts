/** A time that the watermark is on its way to. */
interface Goal {
  time: number
  /** When an occurrence that was due before it was last given a row. Such a row lies there, and not at its own time. */
  lateAt: number
  /** Since when all rows up to there have been dispatched. What they lead to may not have been planned yet. */
  dispatchedAt: number | null
}

/**
 * Finds times before which everything due has been dispatched. The front of the lanes is not enough, since an overdue
 * occurrence may have no row yet, or a late one. A busy shard always has some of those, so it works towards a fixed
 * goal, which only occurrences that were due before that can hold up.
 */
export class Watermark {
  private goal: Goal | null = null

  /** `lateAt` is when any occurrence may last have been planned after its time. */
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

  /** Takes the fronts of the due rows and of the chores that plan. Returns 0 if no goal has been reached just now. */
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
