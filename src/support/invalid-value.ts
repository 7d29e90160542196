import { stringifyExact } from './exact-json'

/** A time, duration, zone or cron expression that cannot be used. The message is written for the user. */
export class InvalidValue extends Error {
  override readonly name = 'InvalidValue'
}

const QUOTED_LENGTH_MAX = 80

/** A user's value as it appears in a message: escaped, and cut short. */
export function quote(value: unknown): string {
  const text = textOf(value)
  return text.length > QUOTED_LENGTH_MAX ? `${text.slice(0, QUOTED_LENGTH_MAX).toWellFormed()}…` : text
}

/** JSON would print NaN as null, and has no text at all for a function or a bigint. */
function textOf(value: unknown): string {
  if (value === undefined) return 'nothing'
  if (typeof value === 'function') return 'a function'
  return typeof value === 'number' || typeof value === 'bigint' || typeof value === 'symbol'
    ? String(value)
    : String(stringifyExact(value))
}
