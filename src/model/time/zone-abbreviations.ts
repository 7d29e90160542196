import { InvalidValue, quote } from '../../support/invalid-value'

/**
 * Node takes these for zones, as old Java did, but not for the zones that people mean by them. Each has the zone that
 * it is read as, and then what is likely to be meant. Others, such as PST, CET and IST, are read as they are meant.
 */
const MISREAD = new Map<string, [readAs: string, ...meant: string[]]>([
  ['ACT', ['Australia/Darwin', 'Australia/Sydney', 'America/Rio_Branco']],
  ['ART', ['Africa/Cairo', 'America/Argentina/Buenos_Aires']],
  ['AST', ['America/Anchorage', 'America/Halifax', 'America/Puerto_Rico', 'Asia/Riyadh']],
  ['BST', ['Asia/Dhaka', 'Europe/London']],
  ['ECT', ['Europe/Paris', 'America/Guayaquil']],
  ['MIT', ['Pacific/Apia', 'Pacific/Marquesas']],
  ['NST', ['Pacific/Auckland', 'America/St_Johns']],
  ['SST', ['Pacific/Guadalcanal', 'Asia/Singapore', 'Pacific/Pago_Pago']],
])

/** What is wrong with a zone's name, and what to write instead. Null if it is read as it is meant. */
export function misreadingOf(name: string): string | null {
  const [readAs, ...meant] = (name.length === 3 && MISREAD.get(name.toUpperCase())) || []
  if (!readAs) return null
  return `${quote(name)} is read as ${readAs}: write ${meant.map(quote).join(' or ')}, or "${readAs}" if you do mean that`
}

/** For new input only. A stored job keeps the times that it has had. */
export function refuseMisreadZone(name: string): void {
  const misreading = misreadingOf(name)
  if (misreading) throw new InvalidValue(misreading)
}
