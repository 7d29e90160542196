import type { Command } from 'commander'
import type { CalendarOptions, NamedCalendar } from '../../client/calendars'
import { withoutName } from '../../model/calendar'
import { InvalidValue } from '../../support/invalid-value'
import { counted } from '../../support/plural'
import { type DaysOff, ICS_YEARS, readIcs } from '../import/ics'
import { readWholeText } from '../import/open-file'
import { type Flags, jsonOf, nullIfNone, operationsAt, withoutEnvironment } from '../operations-api'
import { apiCommand, list, option } from '../options'
import { print, printToStderr, table } from '../output'
import { UsageError } from '../process'

const ICS_BYTES_MAX = 16 * 1024 * 1024
const EXCEPTIONS_LISTED_MAX = 3

interface CalendarFlags extends Flags, Pick<CalendarOptions, 'days' | 'hours' | 'ifClosed'> {
  timezone?: string
  except?: string[]
  ics?: string[]
  remove?: true
}

export function calendarsCommand(): Command {
  const changes = withoutEnvironment([
    option('--days <days>', 'such as MON-FRI or SAT,SUN'),
    option('--hours <hours>', 'such as 08:00-21:00, 09:00-12:00,13:00-17:00 or 22:00-06:00'),
    option('--timezone <zone>', 'an IANA name; or "none", for the zone of each job'),
    option('--except <date,...>', 'the closed dates, such as 2027-12-25,2027-08-01..2027-08-15; or "none"', list),
    option(
      '--ics <file>',
      'take the closed dates from the all-day events of an .ics file; can be repeated',
      (file, files = []) => [...(files as string[]), file],
    ),
    option('--if-closed <policy>', 'what a run does that comes due while it is closed').choices(['wait', 'skip']),
    option('--remove', 'delete the calendar, if no unfinished job names it').conflicts([
      'days',
      'hours',
      'timezone',
      'except',
      'ics',
      'ifClosed',
    ]),
  ])
  return apiCommand(
    'calendars',
    'show the named calendars, or create or change one',
    changes,
    'calendars',
    'calendars daytime --hours 08:00-21:00',
    'calendars office --days MON-FRI --timezone Europe/Paris --ics holidays.ics --if-closed skip',
  )
    .argument('[name]')
    .action(calendars)
}

async function calendars(name: string | undefined, flags: CalendarFlags): Promise<void> {
  const operations = operationsAt(flags)
  const { days, hours, ifClosed, timezone, remove, json } = flags
  const given = { days, hours, ifClosed, timezone: nullIfNone(timezone), except: await closedDatesOf(flags) }
  const changes = Object.entries(given).filter(([, value]) => value !== undefined)
  if (name === undefined && (remove || changes.length > 0)) throw new UsageError('name the calendar to change')
  if (name === undefined) return printCalendars(await operations.calendars(), flags)
  if (remove) {
    await operations.deleteCalendar(name)
    return print(json ? JSON.stringify({ removed: name }) : `Removed the calendar ${name}.`)
  }
  if (changes.length > 0) {
    const current = await operations.calendar(name)
    await operations.setCalendar(name, { ...(current && withoutName(current)), ...Object.fromEntries(changes) })
  }
  const calendar = await operations.calendar(name)
  if (!calendar) throw new Error(`there is no calendar ${name}: to create it, give --days, --hours, --except or --ics`)
  await print(json ? jsonOf(calendar) : calendarDetails(calendar))
}

/** Together, --except and --ics replace the dates that the calendar had. */
async function closedDatesOf({ except, ics = [] }: CalendarFlags): Promise<string[] | undefined> {
  if (!except && ics.length === 0) return undefined
  const dates = except?.filter((date) => date !== 'none') ?? []
  for (const file of ics) {
    const found = await readIcsFile(file)
    const { partDayCount, observanceCount, isCut } = found
    if (partDayCount > 0) printToStderr(`${file}: left out ${counted(partDayCount, 'event')} that cover no whole day.`)
    if (observanceCount > 0) printToStderr(`${file}: left out ${counted(observanceCount, 'observance')}.`)
    if (isCut) printToStderr(`${file}: repeating events were read for the next ${ICS_YEARS} years.`)
    if (found.except.length === 0) throw new UsageError(`${file} has no all-day event from today on`)
    dates.push(...found.except)
  }
  return dates
}

async function readIcsFile(file: string): Promise<DaysOff> {
  if (/\.zip$/i.test(file)) {
    throw new UsageError(`${file} is a zip file: unzip it, and give the .ics file that is in it`)
  }
  try {
    return readIcs(await readWholeText(file, ICS_BYTES_MAX), Date.now())
  } catch (error) {
    throw error instanceof InvalidValue ? new UsageError(`${file} cannot be read: ${error.message}`) : error
  }
}

async function printCalendars(all: NamedCalendar[], { json }: Flags): Promise<void> {
  if (json) return print(jsonOf(all))
  if (all.length === 0) return printToStderr('There are no named calendars.')
  const rows = all.map(({ name, timezone, days, hours, except, ifClosed, jobs }) => [
    name,
    timezone ?? "each job's",
    days,
    hours,
    except.length > EXCEPTIONS_LISTED_MAX ? `${except.length} dates and ranges` : except.join(', '),
    ifClosed,
    jobs?.toLocaleString('en-US') ?? '?',
  ])
  await print(table(rows, ['NAME', 'ZONE', 'DAYS', 'HOURS', 'EXCEPT', 'IF CLOSED', 'JOBS']))
}

function calendarDetails({ name, timezone, days, hours, except, ifClosed, jobs }: NamedCalendar): string {
  return table([
    ['Calendar', name],
    ['Open', `${days} ${hours}, in ${timezone ?? "each job's time zone"}`],
    ['If closed', ifClosed],
    ['Jobs', jobs?.toLocaleString('en-US') ?? 'unknown'],
    ...except.map((dates, index) => [index === 0 ? 'Except' : '', dates]),
  ])
}
