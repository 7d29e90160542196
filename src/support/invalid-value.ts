/** A time, duration, zone or cron expression that cannot be used. The message is written for the user. */
export class InvalidValue extends Error {
  override readonly name = 'InvalidValue'
}

const QUOTED_LENGTH_MAX = 80

/** A user's value as it appears in a message: escaped, and cut short. */
export function quote(value: unknown): string {
  const text = value === undefined ? 'nothing' : JSON.stringify(value)
  return text.length > QUOTED_LENGTH_MAX ? `${text.slice(0, QUOTED_LENGTH_MAX).toWellFormed()}…` : text
}
