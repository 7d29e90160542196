import { InvalidValue, quote } from '../../support/invalid-value'
import { Memo } from '../../support/memo'
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from './duration'

const zones = new Memo<Zone>(1000)

/** Whether a zone is a fixed offset such as `+09:00`, and not a name. */
export function isOffset(zone: string): boolean {
  return zone.startsWith('+') || zone.startsWith('-')
}

/** A time zone. A "wall" time is what its clocks show, counted as if that were UTC. */
export class Zone {
  private constructor(
    private readonly format: Intl.DateTimeFormat | null,
    private readonly fixedOffset = 0,
  ) {}

  /** Throws unless the name is an IANA name. */
  static named(name: string): Zone {
    return zones.get(name, () => new Zone(name === 'UTC' ? null : offsetFormat(name)))
  }

  /** For a job's zone, which is an IANA name or an offset such as `+09:00`. */
  static of(zone: string): Zone {
    return isOffset(zone) ? new Zone(null, offsetIn(zone)) : Zone.named(zone)
  }

  /** Wall time minus UTC, at an instant. */
  offsetAt(instant: number): number {
    return this.format ? offsetIn(this.format.format(instant)) : this.fixedOffset
  }

  /** The first instant in `(after, until]` whose offset is not `offset`. The span must hold one change at most. */
  firstChange(offset: number, after: number, until: number): number | null {
    if (this.offsetAt(until) === offset) return null
    let [unchanged, changed] = [after, until]
    while (changed - unchanged > 1) {
      const middle = Math.floor((unchanged + changed) / 2)
      if (this.offsetAt(middle) === offset) unchanged = middle
      else changed = middle
    }
    return changed
  }

  /** The instants that show a wall time, earliest first: none in a gap, two when the clocks go back. */
  instantsAt(wall: number): number[] {
    const offsets = new Set([this.offsetAt(wall - DAY_MS), this.offsetAt(wall + DAY_MS)])
    return [...offsets].filter((offset) => this.offsetAt(wall - offset) === offset).map((offset) => wall - offset)
  }
}

export function isKnownZone(name: string): boolean {
  try {
    Zone.named(name)
    return true
  } catch (error) {
    if (error instanceof InvalidValue) return false
    throw error
  }
}

/** Reads `+09:00` or `2027, GMT+09:00` as milliseconds. A bare `GMT` is 0. */
function offsetIn(text: string): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /([+-])(\d+):(\d+)(?::(\d+))?/.exec(text) ?? []
  const offset = Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS + Number(seconds) * SECOND_MS
  return sign === '-' ? -offset : offset
}

function offsetFormat(name: string): Intl.DateTimeFormat {
  const unknown = new InvalidValue(`${quote(name)} is not a known time zone: use an IANA name such as "Europe/Paris"`)
  // Only newer Node versions accept "+01:00" as a zone, so reject it: all servers must agree on what is valid.
  if (!/^[a-z]/i.test(name)) throw unknown
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone: name, timeZoneName: 'longOffset', year: 'numeric' })
  } catch {
    throw unknown
  }
}
