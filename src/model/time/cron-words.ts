import cronstrue from 'cronstrue'
import type { Cron } from './cron'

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
