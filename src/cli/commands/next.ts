import { Command } from 'commander'
import { listCalendarViews } from '../../client/calendars'
import { calendarNameOf } from '../../model/calendar'
import { Calendars } from '../../model/calendars'
import { scheduleZoneOf } from '../../model/job-zone'
import { newJobCountsFrom, timezoneOf } from '../../model/schedule'
import { definitionToPreview, PREVIEW_FIELDS, previewSchedule } from '../../model/schedule-preview'
import { formatWithOffset, parseTime } from '../../model/time/time'
import { isOffset } from '../../model/time/zone'
import { InvalidValue, quote } from '../../support/invalid-value'
import { FieldFlags } from '../field-flags'
import { serversAt, withoutEnvironment } from '../operations-api'
import { examples, option, type ServerFlags, wholeNumber, withServerOptions } from '../options'
import { print, printToStderr } from '../output'

interface Flags extends ServerFlags {
  jobId?: string
  after?: string
  count: number
  json?: boolean
}

export function nextCommand(): Command {
  const fieldFlags = new FieldFlags(PREVIEW_FIELDS.filter((name) => name !== 'cron'))
  const command = new Command('next')
    .description('explain a schedule, and print when it runs; only a named calendar needs a server')
    .argument('[expression]', 'cron: five fields, six with seconds first, or seven with a year; put it in quotes')
  // A DUEWHEEL_DELAY that is meant for `schedule` must not change what an expression shows.
  withoutEnvironment(fieldFlags.options.filter(({ long }) => long !== '--timezone'))
  for (const fieldOption of fieldFlags.options) command.addOption(fieldOption)
  return withServerOptions(command)
    .addOption(option('--job-id <id>', 'the job whose times an H or a spread stands for'))
    .addOption(option('--after <time>', 'ISO 8601 or epoch milliseconds (default: now)'))
    .addOption(option('--count <n>', 'how many times', wholeNumber(1, 10_000)).default(5))
    .addOption(option('--json', 'print an array of ISO times'))
    .addHelpText(
      'after',
      examples(
        'next "30 9 * * MON-FRI" --timezone Europe/Paris',
        'next --rrule "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU" --start-at "2027-01-05 09:00" --timezone Europe/Paris',
        'next --every "1 month" --start-at "2027-01-31 09:00" --timezone Europe/Paris --calendar office',
      ),
    )
    .showHelpAfterError('(put the expression in quotes)')
    .action((cron: string | undefined, flags: Flags) => printNext({ cron, ...fieldFlags.valuesOf(flags) }, flags))
}

function localFormatOf(zone: string): (time: number) => string {
  // Node 20 takes no offset as a time zone.
  if (isOffset(zone)) return (time) => formatWithOffset(time, zone)
  const format = new Intl.DateTimeFormat('en-GB', { timeZone: zone, dateStyle: 'full', timeStyle: 'long' })
  return (time) => format.format(time)
}

async function printNext(values: Record<string, unknown>, flags: Flags): Promise<void> {
  const { jobId: id = '', after, count, json } = flags
  const definition = definitionToPreview(id, values)
  const zone = scheduleZoneOf(definition) ?? timezoneOf(definition)
  const calendars = new Calendars()
  if (calendarNameOf(definition.calendar) !== null) {
    for (const { name, ...view } of await listCalendarViews(serversAt(flags))) calendars.set(name, view, 0)
  }
  const now = Date.now()
  const { words, runs, warnings } = previewSchedule({ id, definition, createdAt: now }, calendars.byName, {
    after: after === undefined ? newJobCountsFrom(definition, now) : parseTime(after, isOffset(zone) ? null : zone),
    countMax: count,
  })
  for (const warning of warnings) printToStderr(`Warning: ${warning}`)
  if (runs.length === 0) {
    throw new InvalidValue(`${definition.cron ? quote(definition.cron) : 'the schedule'} never fires after that time`)
  }
  if (json) return print(JSON.stringify(runs.map(({ startsAt }) => new Date(startsAt))))
  const local = localFormatOf(zone)
  const lines = runs.map(({ scheduledTime, startsAt }) => {
    const note = startsAt === scheduledTime ? '' : `  (scheduled for ${local(scheduledTime)})`
    return `${new Date(startsAt).toISOString()}  ${local(startsAt)}${note}`
  })
  printToStderr(`${words}\n`)
  await print(lines.join('\n'))
}
