import { format } from 'node:util'
import { type Codec, transform } from '../../client/codec'
import { NewCommand } from '../../client/job-input'
import { EndedChildren } from '../../model/dependencies'
import { runKey } from '../../model/events'
import { parseExact } from '../../support/exact-json'
import { AbortCause, AttemptDetails, ToEngine } from '../messages'
import { Checkpoints } from './checkpoints'
import { dependencyResultsOf } from './dependency-results'
import { FollowUpList } from './follow-ups'
import { JobAttempt } from './handler'
import type { UpdateSender } from './update-sender'

const ABORT_REASONS: Record<AbortCause | 'stray error' | 'too late', [message: string, name: string]> = {
  timeout: ['the attempt has timed out', 'TimeoutError'],
  cancel: ['the attempt is no longer wanted', 'AbortError'],
  drain: ['the worker is stopping', 'AbortError'],
  'too late': ['the attempt has waited too long for its batch', 'AbortError'],
  'stray error': ['the attempt has failed with an error that nothing caught', 'AbortError'],
}
export type AttemptAbortCause = keyof typeof ABORT_REASONS

const NO_RESULTS = Object.freeze({})
const NO_JOB_IDS = Object.freeze([])

/** What an attempt needs of its executor. */
export interface AttemptHost {
  post: (message: ToEngine) => void
  updates: UpdateSender
  now: () => Date
  codec: Codec | undefined
}

/** Its functions are properties and not methods, so that a handler can take them out of the job. */
export class RunningAttempt implements JobAttempt {
  readonly jobId: string
  readonly type: string
  readonly payload: unknown
  readonly scheduledTime: Date
  readonly attempt: number
  readonly maxAttempts: number
  readonly runKey: string
  readonly headers: Record<string, string>
  readonly results: Record<string, unknown>
  readonly resultsOmitted: readonly string[]
  readonly failedDependencies: readonly string[]
  readonly children: EndedChildren | null
  readonly lastCheckpoint: unknown
  readonly callback: unknown
  readonly now: () => Date
  declare readonly signal: AbortSignal
  #details: AttemptDetails
  readonly #host: AttemptHost
  /** Made on first use: it costs more than all the rest, and most handlers never ask. */
  #controller: AbortController | undefined
  #abortCause: AttemptAbortCause | undefined
  #followUps: FollowUpList | undefined
  #checkpoints: Checkpoints | undefined
  /** One for each checkpoint that Kafka does not have yet, oldest first. */
  #unsaved: { resolve: () => void; reject: (reason: unknown) => void }[] | undefined
  #hasEnded = false

  /** A property of each attempt and not of the class, so that `{ ...job }` has it too. */
  static readonly #signal: PropertyDescriptor = {
    enumerable: true,
    get(this: RunningAttempt) {
      return (this.#controller ??= new AbortController()).signal
    },
  }

  constructor(
    details: AttemptDetails,
    readonly rawPayload: string,
    host: AttemptHost,
  ) {
    const { jobId, type, scheduledTime, attempt, maxAttempts, headers, waitFields, saved } = details
    this.#details = details
    this.#host = host
    this.jobId = jobId
    this.type = type
    this.payload = parseExact(rawPayload)
    this.scheduledTime = new Date(scheduledTime)
    this.attempt = attempt
    this.maxAttempts = maxAttempts
    this.runKey = runKey(jobId, scheduledTime)
    this.headers = headers ?? {}
    this.results = waitFields?.results ? dependencyResultsOf(waitFields) : NO_RESULTS
    this.resultsOmitted = waitFields?.results_omitted ?? NO_JOB_IDS
    this.failedDependencies = waitFields?.failed_dependencies ?? NO_JOB_IDS
    this.children = waitFields?.children ?? null
    this.lastCheckpoint = saved?.checkpoint && Checkpoints.valueIn(saved.checkpoint)
    this.callback = saved?.callback && parseExact(saved.callback)
    this.now = host.now
    Object.defineProperty(this, 'signal', RunningAttempt.#signal)
  }

  readonly progress = (value: number): void => {
    if (!Number.isFinite(value)) throw new TypeError('progress() takes a finite number')
    this.#host.post({ kind: 'progress', id: this.#details.id, value })
  }

  readonly followUp = (command: NewCommand): string => {
    if (this.#hasEnded) throw new Error('followUp() was called after its handler had returned')
    return (this.#followUps ??= new FollowUpList(this.#host.codec)).add(command)
  }

  readonly log = (...parts: unknown[]): void => {
    if (!this.#hasEnded) this.#host.updates.addLog(this.#details.id, format(...parts))
  }

  readonly checkpoint = async (value: unknown): Promise<void> => this.#openCheckpoints().saveValue(value)

  readonly step = async <Result>(name: string, work: () => Result): Promise<Awaited<Result>> =>
    (await this.#openCheckpoints().step(name, work)) as Awaited<Result>

  #openCheckpoints(): Checkpoints {
    this.#refuseIfOver()
    const { codec } = this.#host
    const send = (json: string): Promise<void> => {
      this.#refuseIfOver()
      return new Promise((resolve, reject) => {
        ;(this.#unsaved ??= []).push({ resolve, reject })
        this.#host.post({ kind: 'checkpoint', id: this.#details.id, json })
      })
    }
    const context = { jobId: this.jobId, kind: 'checkpoint' } as const
    const encode = codec && (async (json: string) => transform(codec, 'encode', json, context))
    return (this.#checkpoints ??= new Checkpoints(this.#details.saved?.checkpoint, send, encode))
  }

  #refuseIfOver(): void {
    this.#controller?.signal.throwIfAborted()
    if (this.#hasEnded) throw new Error('a checkpoint or a step came after its handler had returned: await it')
  }

  /** Puts decoded values in place of those that the attempt was made with. */
  static takeInputs(attempt: RunningAttempt, details: AttemptDetails, rawPayload: string): void {
    const { payload, results, lastCheckpoint, callback } = new RunningAttempt(details, rawPayload, attempt.#host)
    Object.assign(attempt, { rawPayload, payload, results, lastCheckpoint, callback })
    attempt.#details = details
  }

  static async encodeFollowUps(attempt: RunningAttempt): Promise<void> {
    await attempt.#followUps?.encode()
  }

  static noteCheckpointSaved(attempt: RunningAttempt): void {
    attempt.#unsaved?.shift()?.resolve()
  }

  static abortCauseOf(attempt: JobAttempt | undefined): AttemptAbortCause | undefined {
    return attempt && (attempt as RunningAttempt).#abortCause
  }

  static detailsOf(attempt: JobAttempt): AttemptDetails {
    return (attempt as RunningAttempt).#details
  }

  /** JSON text, by job id. */
  static rawResultsOf(attempt: JobAttempt): Readonly<Record<string, string>> {
    return (attempt as RunningAttempt).#details.waitFields?.results ?? NO_RESULTS
  }

  static abort(attempt: RunningAttempt, cause: AttemptAbortCause): void {
    attempt.#abortCause = cause
    attempt.#controller ??= new AbortController()
    attempt.#controller.abort(new DOMException(...ABORT_REASONS[cause]))
    for (const { reject } of attempt.#unsaved?.splice(0) ?? []) reject(attempt.signal.reason)
  }

  /** Returns its follow-ups, as JSON text. */
  static end(attempt: RunningAttempt): string | undefined {
    attempt.#hasEnded = true
    return attempt.#followUps?.toString()
  }
}
