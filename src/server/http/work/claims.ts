import { LEASE_MS } from '../../../claiming/lease'
import type { Execution } from '../../../model/events'
import { readDuration, readId, readInteger, refuseUnknown } from '../../../model/field-readers'
import { LIMITS } from '../../../model/limits'
import { invalidField } from '../../../model/rejection'
import { HANDED_BACK } from '../../../model/start-deadline'
import { formatDuration } from '../../../model/time/duration'
import { encodeClaimAnswer } from '../../../protocol/work'
import { systemClock } from '../../../support/clock'
import type { HttpAnswer } from '../../../support/http-call'
import { linkedAbort } from '../../../support/linked-abort'
import { messageOf } from '../../../support/logger'
import { TooManyTypes } from '../../work/claim-service'
import type { ClaimRequest } from '../../work/waiting-claims'
import { OVERLOADED } from '../admission'
import { json, noOwner, problemOf } from '../answers'
import type { Backend } from '../backend'
import { callPeer } from '../peers'
import type { Request } from '../route'
import { WAIT_MS } from '../timeouts'
import { takeReports } from './reports'
import { shardServing } from './serving'

const DEFAULT_WAIT_MS = 20_000
/** An answer is held in its parts, and as a whole. */
const ANSWER_COPIES = 2

/** Those that wait on each server, whether it serves their types or passes them on. */
const waitingCounts = new WeakMap<Backend, number>()

export function readClaim(values: Record<string, unknown>, host: string): ClaimRequest {
  refuseUnknown(values, ['worker', 'max', 'wait'])
  if (values.worker == null) throw invalidField('worker', 'is required: it names this worker in events and history')
  const waitMs = values.wait == null ? DEFAULT_WAIT_MS : readDuration('wait', values.wait)
  if (waitMs > LIMITS.claimWaitMs) throw invalidField('wait', `may be up to ${formatDuration(LIMITS.claimWaitMs)}`)
  return {
    worker: readId('worker', values.worker, LIMITS.ownerLength),
    host,
    max: readInteger('max', values.max ?? 1, 0, LIMITS.claimExecutions),
    waitMs,
  }
}

/** Executions that do not reach the caller are handed back, since their attempts have started. */
export async function answerClaim(
  backend: Backend,
  type: string,
  claim: ClaimRequest,
  { reserve, delivery, isForwarded }: Pick<Request, 'reserve' | 'delivery' | 'isForwarded'>,
): Promise<HttpAnswer<string | Buffer>> {
  const countWaiting = (change: number): void =>
    void waitingCounts.set(backend, (waitingCounts.get(backend) ?? 0) + change)
  if (claim.max > 0 && (waitingCounts.get(backend) ?? 0) >= LIMITS.waitingClaims) {
    return problemOf({ code: 'overloaded', detail: `this server has ${LIMITS.waitingClaims} claims waiting` })
  }
  const [isDelivered, gone] = [delivery(), new AbortController()]
  void isDelivered.then((isDelivered) => isDelivered || gone.abort())
  const answering = backend.claims.serves(type)
    ? claimHere(backend, type, claim, gone.signal)
    : passOn(backend, type, claim, gone.signal, isForwarded)
  countWaiting(1)
  const answer = await answering.finally(() => countWaiting(-1))
  if (answer.status !== 200) return answer
  const fits = reserve(ANSWER_COPIES * Buffer.byteLength(answer.body))
  void isDelivered.then((isDelivered) =>
    fits && isDelivered ? undefined : handBack(backend, type, claim, answer.body.toString()),
  )
  return fits ? answer : problemOf(OVERLOADED)
}

async function claimHere(
  { claims }: Backend,
  type: string,
  claim: ClaimRequest,
  gone: AbortSignal,
): Promise<HttpAnswer<string | Buffer>> {
  const askedAtMs = systemClock.uptimeMs()
  try {
    const claimed = await claims.claim(type, claim, gone)
    return json(200, encodeClaimAnswer(claimed, LEASE_MS, Math.floor(systemClock.uptimeMs() - askedAtMs)))
  } catch (error) {
    if (error instanceof TooManyTypes) return problemOf({ code: 'overloaded', detail: error.message })
    return problemOf({ code: 'not_ready', detail: `this server cannot read executions: ${messageOf(error)}` })
  }
}

async function passOn(
  backend: Backend,
  type: string,
  claim: ClaimRequest,
  gone: AbortSignal,
  isForwarded: boolean,
): Promise<HttpAnswer> {
  const { ownership, stopping } = backend
  const shard = shardServing(ownership, type)
  const url = ownership.ownerUrl(shard)
  if (isForwarded || url === undefined || url === ownership.url) return problemOf(noOwner(shard))
  const givenUp = linkedAbort(gone, stopping)
  try {
    const call = { method: 'POST', path: `/internal/work/${type}/claim`, body: JSON.stringify(claim) }
    const timeoutMs = LIMITS.claimWaitMs + WAIT_MS
    const { status, body } = await callPeer(backend, url, { ...call, timeoutMs }, givenUp.signal)
    if (status === 200) return json(200, body)
    return problemOf(status === 503 ? (JSON.parse(body) as typeof OVERLOADED) : noOwner(shard))
  } catch {
    return problemOf(noOwner(shard))
  } finally {
    givenUp.abort()
  }
}

async function handBack(backend: Backend, type: string, { worker, host }: ClaimRequest, answer: string): Promise<void> {
  const { executions } = JSON.parse(answer) as { executions: Execution[] }
  const reports = executions.map(({ job_id, scheduled_time, attempt, token }) => {
    return { ...HANDED_BACK, job_id, scheduled_time, attempt, token, owner: worker }
  })
  // If Kafka does not take these, the leases run out instead.
  if (reports.length > 0) await takeReports(backend, type, reports, host).catch(() => undefined)
}
