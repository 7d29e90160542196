import { counted } from '../../../support/plural'
import { ruleToText } from '../../../support/rule-to-text'
import type { Rrule } from './rrule'
import { shortPeriodMsOf } from './search'

const SHORTEST_MONTH_DAYS = 28

/** Such as "Every 2 weeks on Tuesday at 9 AM (Europe/Paris)". */
export function ruleInWords({ text, zoneName, startWall, search }: Rrule): string {
  const { parts, exceptions } = text
  const start = new Date(startWall)
  const stamp = (date: Date): string => date.toISOString().replace(/[-:]|\.\d+/g, '')
  // What the rule takes from its start is spelled out, or the words would not say when it runs.
  const implied = {
    BYMONTH: search.parts.BYMONTH,
    BYMONTHDAY: search.parts.BYMONTHDAY,
    BYDAY: search.parts.BYDAY && start.toUTCString().slice(0, 2).toUpperCase(),
    ...(!shortPeriodMsOf(parts) && { BYHOUR: start.getUTCHours(), BYMINUTE: start.getUTCMinutes() }),
  }
  const rule = [
    ...text.rule.split(';').filter((part) => !/^(UNTIL|WKST)/.test(part)),
    ...Object.entries(implied).flatMap(([name, value]) =>
      name in parts || value === undefined ? [] : `${name}=${String(value)}`,
    ),
    ...(parts.UNTIL ? [`UNTIL=${stamp(new Date(parts.UNTIL.wall))}`] : []),
  ]
  const words = ruleToText(`DTSTART:${stamp(start)}\nRRULE:${rule.join(';')}`)
  const except = exceptions.length > 0 ? `, with ${counted(exceptions.length, 'exception')}` : ''
  return `${words[0]!.toUpperCase()}${words.slice(1)}${except} (${zoneName})`
}

/** A warning if a monthly rule has only days that some months lack, as one that starts on the 31st does. */
export function shortMonthsWarningOfRule({ search: { parts } }: Rrule): string | null {
  const [firstDay = 0] = parts.FREQ === 'MONTHLY' && !parts.BYMONTH ? (parts.BYMONTHDAY ?? []) : []
  if (firstDay <= SHORTEST_MONTH_DAYS) return null
  return `Day ${firstDay} skips the months that are shorter. For a run in every month, use BYMONTHDAY=-1 for the last day, or every "1 month".`
}
