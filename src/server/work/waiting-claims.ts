import type { ClaimedExecution } from '../../claiming/claimed-execution'
import type { Taker } from '../../claiming/claimer'
import type { ControlState } from '../../claiming/control-state'
import { LEASE_MS } from '../../claiming/lease'
import type { OffsetCommitter } from '../../claiming/offset-committer'
import type { Claim } from '../../claiming/partition-reader'
import type { Reporter } from '../../claiming/reporter'
import type { Report } from '../../model/events'
import { HANDED_BACK } from '../../model/start-deadline'
import { systemClock } from '../../support/clock'
import type { RemoteWorkers } from './remote-workers'

/** If Kafka takes longer over the starts, too little of their leases is left for the worker. */
const START_WAIT_MAX_MS = LEASE_MS / 4

export interface ClaimRequest {
  worker: string
  host: string
  max: number
  waitMs: number
}

interface WaitingClaim extends ClaimRequest {
  answer: (executions: ClaimedExecution[]) => void
  /** Stops it from being answered for lack of executions. */
  stopWaiting: () => void
}

interface Share {
  claim: WaitingClaim
  executions: ClaimedExecution[]
}

/** One type's claims that wait for executions. The one that has waited longest is served first. */
export class WaitingClaims implements Taker {
  room = 0
  private readonly claims = new Set<WaitingClaim>()

  constructor(
    private readonly workers: RemoteWorkers,
    private readonly reporter: Reporter,
    private readonly control: Pick<ControlState, 'aborts' | 'isCurrent'>,
  ) {}

  get runningCount(): number {
    return this.workers.runningCount
  }

  all(): Iterable<ClaimRequest> {
    return this.claims
  }

  /** Resolves to executions whose starts are in Kafka, or to none once the wait is over or the caller has `gone`. */
  add(request: ClaimRequest, gone: AbortSignal): Promise<ClaimedExecution[]> {
    return new Promise((answer) => {
      const giveUp = (): void => this.dismiss(claim)
      const cancelTimer = systemClock.after(request.waitMs, giveUp)
      gone.addEventListener('abort', giveUp)
      const stopWaiting = (): void => {
        cancelTimer()
        gone.removeEventListener('abort', giveUp)
        this.claims.delete(claim)
        this.room -= request.max
      }
      const claim: WaitingClaim = { ...request, answer, stopWaiting }
      this.claims.add(claim)
      this.room += request.max
      if (gone.aborted) giveUp()
    })
  }

  /** Answers one worker's claims, or all claims, with no executions. */
  dismissAll(worker?: string): void {
    for (const claim of this.claims) if ((worker ?? claim.worker) === claim.worker) this.dismiss(claim)
  }

  take({ executions, needsCommitFirst }: Claim, committer: OffsetCommitter): void {
    const { group } = committer
    const [shares, at] = [this.deal(executions), Date.now()]
    group.expectReports(executions.length)
    for (const { claim, executions } of shares) {
      claim.stopWaiting()
      for (const claimed of executions) {
        this.report(claimed, { event: 'attempt.started', at, owner: claim.worker, lease_ms: LEASE_MS })
        this.workers.noteAlive(claimed.execution.token)
        group.noteReported(claimed.shard)
      }
    }
    const shards = new Set(executions.map(({ shard }) => shard))
    void this.answerOnce(needsCommitFirst ? committer.commitNow() : this.reporter.flush(shards), shares)
  }

  private dismiss(claim: WaitingClaim): void {
    claim.stopWaiting()
    claim.answer([])
  }

  /** One each in turn, so that a few jobs go to as many workers. */
  private deal(executions: readonly ClaimedExecution[]): Share[] {
    const shares: Share[] = []
    for (const claim of this.claims) if (shares.push({ claim, executions: [] }) === executions.length) break
    let next = 0
    for (let open = shares; next < executions.length;) {
      for (const share of open) if (next < executions.length) share.executions.push(executions[next++]!)
      open = open.filter(({ claim, executions }) => executions.length < claim.max)
    }
    return shares
  }

  private async answerOnce(areStartsSafe: Promise<boolean>, shares: readonly Share[]): Promise<void> {
    const mayStart = await new Promise<boolean>((resolve) => {
      const cancelTimer = systemClock.after(START_WAIT_MAX_MS, () => resolve(false))
      void areStartsSafe.then(resolve).finally(cancelTimer)
    })
    const { aborts, isCurrent } = this.control
    for (const { claim, executions } of shares) {
      const wanted: ClaimedExecution[] = []
      for (const claimed of executions) {
        // A run can have been cancelled while Kafka took its start.
        const isAborted = aborts.has(claimed.execution.token)
        if (mayStart && !isAborted && isCurrent(claimed.shard)) {
          wanted.push(claimed)
          continue
        }
        if (!isAborted) this.report(claimed, { ...HANDED_BACK, at: Date.now(), owner: claim.worker })
        this.workers.noteEnded(claimed.execution.token)
      }
      claim.answer(wanted)
    }
  }

  private report({ shard, execution }: ClaimedExecution, fields: Pick<Report, 'event'> & Partial<Report>): void {
    const { job_id, type, scheduled_time, attempt, token } = execution
    // In this order, a start takes the shard's short cut for the usual report.
    const { event, at, ...rest } = fields
    this.reporter.add(shard, { event, job_id, type, at, scheduled_time, attempt, token, ...rest })
  }
}
