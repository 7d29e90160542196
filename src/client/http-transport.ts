import { randomUUID } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import type { BatchResult } from '../model/batch'
import { recurs } from '../model/definition'
import { isFinished, type StatusEvent } from '../model/events'
import { LIMITS } from '../model/limits'
import { invalidField, Rejection, type RejectionCode } from '../model/rejection'
import { sleep, systemClock } from '../support/clock'
import { pathWith } from '../support/http-call'
import { linkedAbort } from '../support/linked-abort'
import { type Logger, OutageLog } from '../support/logger'
import { rawMember } from '../support/raw-json'
import { isRefusal, ProblemAnswer } from './call-server'
import { type CheckedCommand, rejectionAt, withJobId } from './check-command'
import { JobFailedError, UnavailableError } from './errors'
import { getJob } from './get-job'
import { withCamelCaseMessage } from './rejections'
import { ServerPool } from './server-pool'
import type { EventSelection, Transport } from './transport'
import { resultOf, resultOfEvent, type Scheduled } from './views'

/** In characters, which take up to three bytes each. */
const BATCH_LENGTH = LIMITS.batchBytes / 4
const RETRY_DELAY_MS = 250
const POLL_MS = { first: 20, max: 1000 }

export interface HttpTransportOptions {
  urls: string[]
  token: string | undefined
  timeoutMs: number
  logger: Logger
}

/** Talks only to the servers. Every command waits for its outcome, so a refusal is always thrown. */
export class HttpTransport implements Transport {
  readonly servers: ServerPool
  private readonly closing = new AbortController()
  readonly closed: AbortSignal = this.closing.signal
  private readonly sending = new Set<Promise<unknown>>()

  constructor(private readonly options: HttpTransportOptions) {
    const { urls, token, timeoutMs } = options
    this.servers = new ServerPool({ findUrls: () => urls, token, timeoutMs, closed: this.closed })
    setMaxListeners(0, this.closed)
  }

  async send(commands: readonly CheckedCommand[], isMany: boolean): Promise<void> {
    const results = await this.track(this.applyAll(commands))
    const index = results.findIndex(({ outcome }) => outcome === 'rejected')
    if (index >= 0) throw isMany ? rejectionAt(index, rejectionOf(results[index]!)) : rejectionOf(results[index]!)
  }

  async apply(command: CheckedCommand): Promise<Scheduled> {
    const [result] = (await this.track(this.applyAll([command]))) as [BatchResult]
    if (result.outcome === 'rejected') throw rejectionOf(result)
    const jobId = command.record.key
    const job = await getJob(this.servers, jobId)
    return { jobId, outcome: result.outcome as Scheduled['outcome'], status: job?.status ?? null }
  }

  /** A server has room for few event streams, so only a recurring job, whose runs leave no status, gets one. */
  async result(jobId: string, signal: AbortSignal | undefined): Promise<unknown> {
    const done = linkedAbort(signal, this.closed)
    const from = Date.now()
    try {
      let job = await getJob(this.servers, jobId)
      if (job && recurs(job) && !isFinished(job.status)) {
        for await (const event of this.stream({ job_id: jobId, from }, done.signal)) {
          if (event.event === 'run.succeeded') return resultOfEvent(event)
          if (event.event === 'run.failed') throw new JobFailedError(jobId, 'FAILED', event.error, event)
          if (isFinished(event.status) || event.event === 'job.deleted') break
        }
      }
      for (
        let delayMs = POLL_MS.first;
        job && !isFinished(job.status);
        delayMs = Math.min(1.5 * delayMs, POLL_MS.max)
      ) {
        await sleep(delayMs, done.signal)
        done.signal.throwIfAborted()
        job = await getJob(this.servers, jobId)
      }
      return resultOf(jobId, job)
    } finally {
      done.abort()
    }
  }

  events({ jobId, type, group, from }: EventSelection): (signal: AbortSignal) => AsyncGenerator<StatusEvent> {
    if (group !== undefined) throw invalidField('group', 'is a Kafka consumer group, so the client needs brokers')
    return (signal) => this.stream({ job_id: jobId, type, from }, signal)
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.sending)
    this.closing.abort(new UnavailableError('the client is closed', false))
  }

  private track<Result>(work: Promise<Result>): Promise<Result> {
    const tracked = work.finally(() => this.sending.delete(tracked))
    this.sending.add(tracked)
    return tracked
  }

  private async applyAll(commands: readonly CheckedCommand[]): Promise<BatchResult[]> {
    const results: BatchResult[] = []
    while (results.length < commands.length) {
      const texts: string[] = []
      for (let length = 0; length < BATCH_LENGTH && texts.length < LIMITS.batchCommands;) {
        const command = commands[results.length + texts.length]
        if (!command) break
        texts.push(withCommandId(withJobId(command.record)))
        length += texts.at(-1)!.length
      }
      results.push(...(await this.applyBatch(texts, commands[0]!.record.headers)))
    }
    return results
  }

  /** Sends the commands whose outcomes are not known again, until the timeout. */
  private async applyBatch(texts: string[], headers: Record<string, string> | undefined): Promise<BatchResult[]> {
    const { timeoutMs } = this.options
    const deadlineMs = systemClock.uptimeMs() + timeoutMs
    const results: BatchResult[] = []
    for (let open = [...texts.keys()]; ; await sleep(RETRY_DELAY_MS, this.closed)) {
      const body = `[${open.map((index) => texts[index]).join()}]`
      const answer = await this.servers.call({ method: 'POST', path: '/batch', body, headers }, timeoutMs)
      const answered = (JSON.parse(answer) as { results: BatchResult[] }).results
      open.forEach((index, place) => (results[index] = answered[place]!))
      open = open.filter((index) => ['accepted', 'unavailable'].includes(results[index]!.outcome))
      if (open.length === 0) return results
      if (systemClock.uptimeMs() >= deadlineMs) {
        const { detail = 'Kafka has the command, but no server applied it' } = results[open[0]!]!
        throw new UnavailableError(detail, true)
      }
    }
  }

  /** Goes on from its last event whenever a server ends the stream. */
  private async *stream(query: Parameters<typeof pathWith>[1], signal: AbortSignal): AsyncGenerator<StatusEvent> {
    const outage = new OutageLog(this.options.logger, 'reading events')
    const headers: Record<string, string> = {}
    for (; !signal.aborted; await sleep(RETRY_DELAY_MS, signal)) {
      const connection = linkedAbort(signal)
      try {
        const response = await this.servers.open(
          { method: 'GET', path: pathWith('/events', query), headers },
          connection.signal,
        )
        if (response.statusCode !== 200) {
          throw new ProblemAnswer({ status: response.statusCode!, body: await text(response) })
        }
        outage.clear()
        let data: string | undefined
        for await (const line of createInterface(response).on('error', () => undefined)) {
          if (line.startsWith('data: ')) data = line.slice('data: '.length)
          if (line.startsWith('id: ')) headers['last-event-id'] = line.slice('id: '.length)
          if (!line.startsWith('id: ') || data === undefined) continue
          yield JSON.parse(data) as StatusEvent
          data = undefined
        }
      } catch (error) {
        if (isRefusal(error)) throw new Rejection(error.problem.code as RejectionCode, error.problem.detail ?? '')
        if (!signal.aborted) outage.report(error)
      } finally {
        connection.abort()
      }
    }
  }
}

/** So that a command that is sent again is not applied again. */
function withCommandId(json: string): string {
  return rawMember(json, 'command_id') ? json : `{"command_id":"${randomUUID()}",${json.slice(1)}`
}

function rejectionOf({ code, detail = '', field }: BatchResult): Rejection {
  return withCamelCaseMessage(new Rejection(code as RejectionCode, detail, field))
}
