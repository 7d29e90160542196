import { InvalidValue, quote } from '../../support/invalid-value'

/**
 * Node accepts these abbreviations as zones, as old Java did, but not as the zones that people mean: `BST` is read as
 * Dhaka. Each entry has the zone that Node uses, then the zones that were probably meant. Other abbreviations, such as
 * PST, CET and IST, are read as expected.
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

/** Explains how a zone's name would be misread, and what to write instead. Null if the name is fine. */
export function misreadingOf(name: string): string | null {
  const [readAs, ...meant] = (name.length === 3 && MISREAD.get(name.toUpperCase())) || []
  if (!readAs) return null
  return `${quote(name)} is read as ${readAs}: write ${meant.map(quote).join(' or ')}, or "${readAs}" if you do mean that`
}

/** Call this on new input only. A job that is already stored with such a zone keeps its times. */
export function refuseMisreadZone(name: string): void {
  const misreading = misreadingOf(name)
  if (misreading) throw new InvalidValue(misreading)
}
