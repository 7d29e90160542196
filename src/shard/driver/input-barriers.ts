import type { WakeSignal } from '../../support/wake-signal'
import type { Checkpoint } from '../core/persist/checkpoint'
import { ALWAYS_APPLIED, type InputWaits } from '../core/queue/input-waits'
import type { Instant } from '../core/queue/rows'
import type { Environment } from './environment'
import { InputBarrier, ROUNDING_MS } from './input-barrier'
import type { Intake } from './intake'
import { CommandProgress } from './misplaced/command-progress'
import { MISPLACED_NOTICE_MS } from './misplaced/misplaced-commands'
import { waitForOtherBacklogs } from './other-shards'

/** How long a step waits for the answers. If Kafka is slower, the step does its other work, and timers go in a later one. */
const ANSWER_WAIT_MS = 25

type Wanted = InputWaits['wantedUpTo']

/** A term's two barriers: one for commands, and one for reports. */
export class InputBarriers {
  readonly commands: InputBarrier
  readonly reports: InputBarrier
  /** What the core reads. It adds the misplaced commands, since a barrier knows only the shard's own partition. */
  readonly progress: { commands: CommandProgress; reports: InputBarrier; misplaced: CommandProgress }

  constructor(
    private readonly environment: Environment,
    private readonly intake: Intake,
    checkpoint: Checkpoint,
    servingSinceMs: number,
    signal: AbortSignal,
    private readonly wakeSignal: WakeSignal,
  ) {
    const { notify } = wakeSignal
    const forwarded = waitForOtherBacklogs(environment, checkpoint, servingSinceMs, signal)
    this.commands = new InputBarrier(environment, 'jobs', intake, Promise.resolve(), signal, notify)
    this.reports = new InputBarrier(environment, 'status', intake, forwarded, signal, notify)
    this.progress = {
      commands: new CommandProgress(
        this.commands,
        intake.misplaced,
        ({ askedAtMs }) => askedAtMs + MISPLACED_NOTICE_MS,
      ),
      reports: this.reports,
      misplaced: new CommandProgress(ALWAYS_APPLIED, intake.misplaced, ({ beganAtMs }) => beganAtMs + ROUNDING_MS),
    }
  }

  update(instant: Instant): void {
    this.commands.update(instant)
    this.reports.update(instant)
    const isInPrelude = this.intake.isInPrelude()
    this.progress.commands.update(instant, isInPrelude)
    this.progress.misplaced.update(instant, isInPrelude)
  }

  /** How long until the next timer is due, or a barrier has something to do for the timers that wait for inputs. */
  idleMs(wanted: Wanted, nextTimerAt: number, { now, uptimeMs }: Instant): number {
    const lacks = (kind: 'commands' | 'misplaced'): boolean => wanted[kind] > this.progress[kind].knownUpTo
    this.intake.order.expectTimer(lacks('commands') || lacks('misplaced') ? now : nextTimerAt)
    this.intake.order.wantSurveyFor(lacks('misplaced') ? wanted.misplaced : null)
    return Math.min(
      nextTimerAt - now,
      this.commands.idleMs(wanted.commands, uptimeMs),
      this.reports.idleMs(wanted.reports, uptimeMs),
    )
  }

  /** Asks what the core's timers need to know, and waits a moment for the answers. */
  async probeIfNeeded(wanted: Wanted, instant: Instant): Promise<void> {
    const { clock } = this.environment
    const asked = (['commands', 'reports'] as const).filter((kind) => this[kind].probeIfNeeded(wanted[kind], instant))
    const deadlineMs = instant.uptimeMs + ANSWER_WAIT_MS
    while (asked.some((kind) => this[kind].isProbing) && clock.uptimeMs() < deadlineMs) {
      await this.wakeSignal.wait(deadlineMs - clock.uptimeMs())
    }
  }
}
