// A user's own transformation of the values that duewheel stores, such as encryption. Servers never see the plain ones.
import { invalidField } from '../model/rejection'
import { parseExact, stringifyExact } from '../support/exact-json'
import { messageOf } from '../support/logger'

/** What a codec is given, beside the value. */
export interface CodecContext {
  /** The job whose value it is. */
  jobId: string
  kind: 'payload' | 'result' | 'checkpoint' | 'callback'
}

/** Turns JSON values into other JSON values, and back. Both functions may be async. Neither is called for null. */
export interface Codec {
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  encode(value: any, context: CodecContext): unknown
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  decode(value: any, context: CodecContext): unknown
}

/** A codec has thrown, or has returned what is not JSON. */
export class CodecError extends Error {
  override readonly name = 'CodecError'
  readonly code: 'encode_failed' | 'decode_failed'

  constructor(direction: keyof Codec, { jobId, kind }: CodecContext, cause: unknown) {
    super(`the codec could not ${direction} the ${kind} of the job ${JSON.stringify(jobId)}: ${messageOf(cause)}`, {
      cause,
    })
    this.code = `${direction}_failed`
  }
}

export type Awaitable<Value> = Value | Promise<Value>

/** Goes on at once if it can, so that a codec that is not async works where nothing can be awaited. */
export function andThen<Value, Next>(
  value: Awaitable<Value>,
  next: (value: Value) => Awaitable<Next>,
): Awaitable<Next> {
  return value instanceof Promise ? value.then(next) : next(value)
}

/** From JSON text to JSON text. Throws or rejects with a CodecError. */
export function transform(
  codec: Codec,
  direction: keyof Codec,
  json: string,
  context: CodecContext,
): Awaitable<string> {
  if (json === 'null') return json
  const fail = (cause: unknown): never => {
    throw new CodecError(direction, context, cause)
  }
  const textOf = (value: unknown): string => {
    const text = stringifyExact(value)
    // The server would take null for no value.
    if (text === undefined || (text === 'null' && direction === 'encode')) throw new Error('it returned nothing')
    return text
  }
  try {
    const value = codec[direction](parseExact(json), context)
    const isAsync = typeof (value as Partial<Promise<unknown>> | null)?.then === 'function'
    return isAsync ? Promise.resolve(value).then(textOf).catch(fail) : textOf(value)
  } catch (cause) {
    return fail(cause)
  }
}

export function checkCodec(codec: Codec | undefined): Codec | undefined {
  if (codec === undefined || (typeof codec?.encode === 'function' && typeof codec.decode === 'function')) return codec
  throw invalidField('codec', 'must have the functions encode and decode')
}
