import cronstrue from 'cronstrue'
import type { Cron } from './cron'

const MONTH_NAMES = new Intl.DateTimeFormat('en-GB', { month: 'long', timeZone: 'UTC' })
const LIST = new Intl.ListFormat('en-GB')
const [COMMON_YEAR, LEAP_YEAR] = [2027, 2028]

/** A warning if the expression names a day of the month that some of its months lack, as `0 9 30 * *` does. */
export function shortMonthsWarning({ pattern, fields }: Cron): string | null {
  const hasDay = (year: number, month: number): boolean => {
    const monthLength = new Date(Date.UTC(year, month, 0)).getUTCDate()
    const days = Array.from({ length: monthLength }, (_, index) => index + 1).flatMap((date) =>
      [0, 1, 2, 3, 4, 5, 6].map((weekday) => ({ date, weekday, monthLength })),
    )
    return days.some((day) => pattern.daysOfMonth.some((matches) => matches(day)))
  }
  // If either day field is enough, the day of the week gives every month a run.
  const skipped = pattern.needsBothDays ? pattern.months.filter((month) => !hasDay(COMMON_YEAR, month)) : []
  if (skipped.length === 0) return null
  const names = skipped.map((month) => {
    const name = MONTH_NAMES.format(Date.UTC(COMMON_YEAR, month - 1))
    return hasDay(LEAP_YEAR, month) ? `${name} (except in leap years)` : name
  })
  return `Day ${fields[3]} skips ${LIST.format(names)}. For a run in every month, use L for the last day, or every "1 month".`
}

/** Such as "At 09:30, Monday through Friday (Europe/Paris)". */
export function cronInWords({ fields, timezone }: Cron): string {
  const [, , , day = '*', , weekday = '*'] = fields
  try {
    const logicalAndDayFields = day.startsWith('*') || weekday.startsWith('*')
    return `${cronstrue.toString(fields.join(' ').toUpperCase(), { use24HourTimeFormat: true, logicalAndDayFields })} (${timezone})`
  } catch {
    return `${fields.join(' ')} (${timezone})`
  }
}
