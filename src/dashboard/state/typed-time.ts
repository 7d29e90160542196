import { MINUTE_MS } from '../../model/time/duration'
import { Zone } from '../../model/time/zone'

const WALL_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ]+(\d?\d)(:\d\d)(:\d\d(?:\.\d{1,3})?)?)?$/i

/**
 * Gives a time that was typed without an offset the one that `zone` has then: the first, if the clocks show it twice.
 * Null if they skip it. Other text stays as it is, for the server to take or refuse.
 */
export function withOffset(text: string, zone: string): string | null {
  const [, date, hours = '00', minutes = ':00', seconds = ':00'] = WALL_TIME.exec(text) ?? []
  const wallText = `${date}T${hours.padStart(2, '0')}${minutes}${seconds}`
  const wall = Date.parse(`${wallText}Z`)
  if (Number.isNaN(wall)) return text
  const [instant] = Zone.of(zone).instantsAt(wall)
  return instant === undefined ? null : wallText + offsetText(wall - instant)
}

function offsetText(offsetMs: number): string {
  if (Math.abs(offsetMs) < MINUTE_MS) return 'Z'
  return (offsetMs < 0 ? '-' : '+') + new Date(Math.abs(offsetMs)).toISOString().slice(11, 16)
}
