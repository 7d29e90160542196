import type { InputProgress } from '../../core/queue/input-waits'
import type { Instant } from '../../core/queue/rows'
import type { Survey } from './finder'
import type { MisplacedCommands } from './misplaced-commands'

/** How far a shard has come with its commands: those on its own partition, and the misplaced ones. */
export class CommandProgress implements InputProgress {
  private misplacedAppliedUpTo = 0
  private misplacedKnownUpTo = 0
  private isInPrelude = false

  constructor(
    private readonly own: InputProgress,
    private readonly misplaced: MisplacedCommands,
    /** The uptime until which a survey is taken to have found all misplaced commands. */
    private readonly coveredUntilMs: (survey: Survey) => number,
  ) {}

  get appliedUpTo(): number {
    return Math.min(this.own.appliedUpTo, this.misplacedAppliedUpTo)
  }

  get knownUpTo(): number {
    return Math.min(this.own.knownUpTo, this.misplacedKnownUpTo)
  }

  get hasUnapplied(): boolean {
    return (
      this.isInPrelude ||
      this.own.hasUnapplied ||
      this.misplaced.count > 0 ||
      this.misplaced.appliedSurvey !== this.misplaced.latestSurvey
    )
  }

  appliedFor(jobId: string): number {
    const own = this.own.appliedFor(jobId)
    if (own <= this.misplacedAppliedUpTo) return own
    return Math.min(own, this.misplaced.mentions(jobId) ? this.misplacedAppliedUpTo : this.misplacedKnownUpTo)
  }

  /** Call it when the clock or the intake has moved. A prelude can have commands from any time. */
  update({ now, uptimeMs }: Instant, isInPrelude: boolean): void {
    const coveredBy = (survey: Survey): number =>
      isInPrelude ? 0 : Math.max(now - (uptimeMs - this.coveredUntilMs(survey)), 0)
    this.isInPrelude = isInPrelude
    this.misplacedAppliedUpTo = coveredBy(this.misplaced.appliedSurvey)
    this.misplacedKnownUpTo = coveredBy(this.misplaced.indexedSurvey)
  }
}
