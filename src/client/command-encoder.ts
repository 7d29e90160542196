import { invalidField } from '../model/rejection'
import { documentOf } from './check-command'
import { andThen, type Awaitable, type Codec, transform } from './codec'
import type { JobOptions } from './job-input'
import { withCamelCaseMessage } from './rejections'

const UNREPEATABLE =
  "gives another value each time, so a repeat of this call would count as a change, and run the job again. Derive its nonce from the value, or give a commandId or op: 'create'"

/** Gives a command in the library's form its encoded payload, and its job id if it has none. */
export class CommandEncoder {
  private isKnownToRepeat = false

  constructor(private readonly codec: Codec) {}

  /** `mayBeRepeated` is false for a command that is applied exactly once, as a follow-up is. */
  encode<Command>(given: Command, mayBeRepeated = true): Awaitable<Command> {
    const { jobId, document } = documentOrRejection(given)
    const { op = 'upsert', target, command_id, cron, every, rrule } = document.values
    const isCallback = op === 'callback'
    // A server would put `true` in place of no value, and the codec would not know it.
    const json = isCallback && (document.payload ?? 'null') === 'null' ? 'true' : document.payload
    // No worker reads a delayed message, so nothing would decode it.
    if (json === undefined || target != null) return { ...given, jobId }
    const encode = (): Awaitable<string> =>
      transform(this.codec, 'encode', json, { jobId, kind: isCallback ? 'callback' : 'payload' })
    const isOneOff = (cron ?? every ?? rrule) == null
    const mustRepeat =
      mayBeRepeated && op === 'upsert' && isOneOff && (given as JobOptions).jobId != null && command_id == null
    return andThen(encode(), (rawPayload) => {
      const command = { ...given, jobId, payload: undefined, rawPayload }
      if (!mustRepeat || this.isKnownToRepeat || json === 'null') return command
      return andThen(encode(), (again) => {
        if (again !== rawPayload) throw invalidField('codec', UNREPEATABLE)
        this.isKnownToRepeat = true
        return command
      })
    })
  }

  /** One after another, since a codec may call a service for each. */
  async encodeAll<Command>(commands: Iterable<Command>): Promise<Command[]> {
    const encoded: Command[] = []
    for (const command of commands) encoded.push(await this.encode(command))
    return encoded
  }

  /** For the jobs of `apply`, which have `paused` beside a command's fields. */
  async encodeState<State extends { jobs?: readonly { paused?: boolean }[] }>(state: State): Promise<State> {
    const jobs = []
    for (const { paused, ...job } of state.jobs ?? []) jobs.push({ ...(await this.encode(job)), paused })
    return { ...state, jobs }
  }
}

function documentOrRejection(given: unknown): ReturnType<typeof documentOf> {
  try {
    return documentOf(given)
  } catch (error) {
    throw withCamelCaseMessage(error)
  }
}
