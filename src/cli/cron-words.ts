import cronstrue from 'cronstrue'

/** Such as "At 09:30, Monday through Friday (Europe/Paris)". The expression has been checked. */
export function cronInWords(expression: string, timezone: string): string {
  const [day = '*', , weekday = '*'] = expression.trim().split(/\s+/).slice(-3)
  try {
    const logicalAndDayFields = day.startsWith('*') || weekday.startsWith('*')
    const words = cronstrue.toString(expression.trim(), { use24HourTimeFormat: true, logicalAndDayFields })
    return `${words} (${timezone})`
  } catch {
    return `${expression} (${timezone})`
  }
}
