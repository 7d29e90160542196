import { ProblemAnswer } from '../../client/call-server'
import { decodeClaimAnswer, type RemoteExecution } from '../../protocol/work'
import { callHttp } from '../../support/http-call'
import type { HttpSource } from '../messages'

export const RETRY_DELAY_MS = 500
const CLAIM_WAIT_MS = 20_000
/** Short enough to reach another server within a lease, after one that is frozen. */
const ANSWER_TIMEOUT_MS = 7000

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
    return decodeClaimAnswer(await this.post('claim', body, CLAIM_WAIT_MS + ANSWER_TIMEOUT_MS))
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
