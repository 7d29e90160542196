import { quote } from '../../support/invalid-value'
import { readDuration, readString } from '../field-readers'
import { invalidField } from '../rejection'
import { DAY_MS } from './duration'

/** At most `count` starts in any `periodMs`. */
export interface Rate {
  count: number
  periodMs: number
  /** The time between two starts, if they are evenly spaced. */
  intervalMs: number
}

/** Reads a rate such as `100/s`, `5/minute` or `1/10m`. */
export function readRate(field: string, value: unknown): Rate {
  const [, digits, amount, unit] =
    /^\s*([1-9]\d{0,8})\s*\/\s*([\d.]*)\s*([a-z]+)\s*$/i.exec(readString(field, value)) ?? []
  if (!digits) throw invalidField(field, `${quote(value)} must look like "100/s" or "5/10m"`)
  const [count, periodMs] = [Number(digits), readDuration(field, `${amount || 1}${unit}`)]
  const intervalMs = periodMs / count
  if (intervalMs === 0 || intervalMs > DAY_MS) throw invalidField(field, 'must be finite, and at least one a day')
  return { count, periodMs, intervalMs }
}
