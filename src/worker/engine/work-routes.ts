import { ProblemAnswer } from '../../client/call-server'
import { decodeClaimAnswer, encodeRemoteReport, type RemoteExecution } from '../../protocol/work'
import { systemClock } from '../../support/clock'
import { callHttp } from '../../support/http-call'
import type { HttpSource } from '../messages'

export const RETRY_DELAY_MS = 500
const CLAIM_WAIT_MS = 20_000
/** Short enough to reach another server within a lease, after one that is frozen. */
const ANSWER_TIMEOUT_MS = 7000
/** If a claim and its answer were on their way for longer, the runs may have been cancelled since. */
const TRAVEL_MAX_MS = 250

/** The two routes of one type. After a call that fails, the next goes to the next server. */
export class WorkRoutes {
  private turn = 0

  constructor(
    private readonly source: HttpSource,
    readonly type: string,
    private readonly worker: string,
  ) {}

  async claim(max: number): Promise<RemoteExecution[]> {
    const body = JSON.stringify({ worker: this.worker, max, wait: `${CLAIM_WAIT_MS}ms` })
    const askedAtMs = systemClock.uptimeMs()
    const { executions, waitedMs } = decodeClaimAnswer(
      await this.post('claim', body, CLAIM_WAIT_MS + ANSWER_TIMEOUT_MS),
    )
    const isLate = systemClock.uptimeMs() - askedAtMs - waitedMs > TRAVEL_MAX_MS
    return isLate && executions.length > 0 ? this.stillWanted(executions) : executions
  }

  /** Has this worker's waiting claim answered at once. */
  async endClaims(): Promise<void> {
    await this.post('claim', JSON.stringify({ worker: this.worker, max: 0 }), ANSWER_TIMEOUT_MS)
  }

  /** Takes each report as JSON text. Resolves to the tokens that are no longer wanted. */
  async report(reports: readonly string[]): Promise<string[]> {
    const answer = await this.post('reports', `{"reports":[${reports.join()}]}`, ANSWER_TIMEOUT_MS)
    return (JSON.parse(answer) as { abort: string[] }).abort
  }

  private async stillWanted(executions: RemoteExecution[]): Promise<RemoteExecution[]> {
    const heartbeats = executions.map(({ execution: { job_id, scheduled_time, token } }) =>
      encodeRemoteReport({ event: 'attempt.heartbeat', job_id, scheduled_time, token, owner: this.worker }),
    )
    const unwanted = await this.report(heartbeats)
    return executions.filter(({ execution }) => !unwanted.includes(execution.token))
  }

  private async post(route: string, body: string, timeoutMs: number): Promise<string> {
    const { urls, token } = this.source
    const { turn } = this
    try {
      const call = { method: 'POST', path: `/work/${this.type}/${route}`, body, token, timeoutMs }
      const answer = await callHttp(urls[turn % urls.length]!, call)
      if (answer.status !== 200) throw new ProblemAnswer(answer)
      return answer.body
    } catch (error) {
      this.turn = turn + 1
      throw error
    }
  }
}
