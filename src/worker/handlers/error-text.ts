import { types } from 'node:util'
import { shortenError } from '../../model/error-patterns/stack-frames'
import { LIMITS } from '../../model/limits'
import { messageOf } from '../../support/logger'

const CAUSES_MAX = 10

/** Also for an error from another realm, such as a test's sandbox. */
export function isError(value: unknown): value is Error {
  return types.isNativeError(value) || value instanceof Error || value instanceof DOMException
}

/** An Error is never a result: one that is returned, as by `.catch((error) => error)`, counts as thrown. */
export function throwIfError(returned: unknown): unknown {
  if (returned !== undefined && isError(returned)) throw returned
  return returned
}

/** An error's message, and then the messages and codes of its causes. One with no cause keeps its text. */
export function errorText(error: unknown): string {
  const seen = new Set([error])
  const causesOf = (error: unknown): string => {
    const { cause, errors } = (error ?? {}) as { cause?: unknown; errors?: unknown }
    const isAggregate = (error as Partial<Error> | null)?.name === 'AggregateError' && Array.isArray(errors)
    const causes = [...(isAggregate ? (errors as unknown[]).slice(0, CAUSES_MAX) : []), cause].filter(
      (cause) => cause != null && seen.size <= CAUSES_MAX && !seen.has(cause) && seen.add(cause),
    )
    // A message often quotes its cause already. A name that stands in for a message quotes nothing.
    const message = (error as Partial<Error> | null)?.message ? textOf(error) : ''
    const texts = causes.map((cause) => withCode(cause) + causesOf(cause)).filter((text) => !message.includes(text))
    return texts.length === 0 ? '' : `: ${texts.join('; ')}`
  }
  try {
    return shortenError(textOf(error) + causesOf(error), LIMITS.errorLength)
  } catch {
    // A getter has thrown.
    return messageOf(error).slice(0, LIMITS.errorLength)
  }
}

/** JSON would show an error inside a list, or a failed fetch's response, as `{}`. */
function textOf(error: unknown): string {
  if (error instanceof Response) return `an HTTP response with the status ${error.status}`
  if (Array.isArray(error) && error.some(isError)) return error.slice(0, CAUSES_MAX).map(messageOf).join('; ')
  return messageOf(error) || 'an empty string was thrown'
}

function withCode(cause: unknown): string {
  const [message, { code }] = [textOf(cause), cause as { code?: unknown }]
  const isNew = (typeof code === 'string' || typeof code === 'number') && !message.includes(String(code))
  return isNew ? `${message} (${code})` : message
}

/** For the job's history. Undefined if what was thrown has no stack. */
export function shortStack(error: unknown): string | undefined {
  try {
    return typeof (error as Error).stack === 'string' ? stackText(error).slice(0, LIMITS.stackLength) : undefined
  } catch {
    // It is null, or a getter has thrown.
    return undefined
  }
}

/** With the stacks of its causes, but none of their other properties, which can hold a whole request and its secrets. */
export function stackText(error: unknown): string {
  const stacks: string[] = []
  for (let cause = error; cause != null && stacks.length < CAUSES_MAX; cause = (cause as Error).cause) {
    stacks.push((cause as Partial<Error>).stack ?? messageOf(cause))
  }
  return stacks.join('\nCaused by: ')
}
