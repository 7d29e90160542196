import { InvalidValue, quote } from '../../support/invalid-value'
import { Memo } from '../../support/memo'
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from './duration'

const zones = new Memo<Zone>(1000)

/** An IANA time zone. A "wall" time is what its clocks show, counted as if that were UTC. */
export class Zone {
  private constructor(private readonly format: Intl.DateTimeFormat | null) {}

  static named(name: string): Zone {
    return zones.get(name, () => new Zone(name === 'UTC' ? null : offsetFormat(name)))
  }

  /** Wall time minus UTC, at an instant. */
  offsetAt(instant: number): number {
    const match = this.format && /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(this.format.format(instant))
    if (!match) return 0
    const [, sign, hours, minutes, seconds = 0] = match
    const offset = Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS + Number(seconds) * SECOND_MS
    return sign === '-' ? -offset : offset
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
