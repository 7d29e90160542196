import { quote } from '../../support/invalid-value'
import { invalidField } from '../rejection'

const LOOKS_LIKE = {
  cron: /^\s*(@[a-z]+\s*$|cron\s*\(|([\d*?/,#-]+\s+){3,}\S)/i,
  rrule: /\bFREQ\s*=|^\s*(RRULE|DTSTART)\b/i,
}
const NOUNS = { cron: 'a cron expression', rrule: 'a repeat rule' }
const PHRASE =
  /^\s*(every|each|at|on|(hour|dai|week|biweek|month|year|night|annual)ly)\b|\b(at|other|(mon|tues|wednes|thurs|fri|satur|sun|week)days?)\b/i
const PLAIN_INTERVAL = /^\s*(?:every|each)\s+((?:\d+\s*)?(?:second|minute|hour|day|week|month|year)s?)\s*$/i

/** Throws a Rejection that names the right field, if the value is another kind of schedule than its field takes. */
export function refuseOtherSchedule(field: 'cron' | 'every' | 'rrule', value: unknown): void {
  if (typeof value !== 'string') return
  const start = value.slice(0, 200)
  const meant = (['rrule', 'cron'] as const).find((kind) => LOOKS_LIKE[kind].test(start))
  if (meant === field) return
  if (meant) throw invalidField(field, `${quote(value)} is ${NOUNS[meant]}: give it as ${meant}`)
  const interval = PLAIN_INTERVAL.exec(start)?.[1]?.replace(/^(?=\D)/, '1 ')
  if (interval) throw invalidField(field, `${quote(value)} is a phrase: give every ${quote(interval)} instead`)
  if (!PHRASE.test(start)) return
  throw invalidField(
    field,
    `${quote(value)} is a phrase. For a time of day give cron, such as "0 4 * * *". ` +
      'For a pattern such as every other Tuesday give rrule, such as "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU;BYHOUR=9"',
  )
}
