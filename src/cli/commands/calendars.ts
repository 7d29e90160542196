import type { Command } from 'commander'
import type { CalendarOptions, NamedCalendar } from '../../client/calendars'
import { quote } from '../../support/invalid-value'
import { parseFile } from '../import/open-file'
import { encodingOption, refuseUndecoded } from '../import/text'
import { type Flags, jsonOf, nullIfNone, operationsAt, withoutEnvironment } from '../operations-api'
import { apiCommand, joinRepeats, list, option, repeated } from '../options'
import { print, printable, printToStderr, table } from '../output'
import { UsageError } from '../process'

const ICS_BYTES_MAX = 16 * 1024 * 1024
const EXCEPTIONS_LISTED_MAX = 3

interface CalendarFlags extends Flags, Pick<CalendarOptions, 'days' | 'hours' | 'ifClosed'> {
  timezone?: string
  except?: string[]
  addExcept?: string[]
  removeExcept?: string[]
  ics?: string[]
  icsKind?: string[]
  encoding?: string
  remove?: true
}

export function calendarsCommand(): Command {
  const changes = withoutEnvironment([
    option('--days <day,...>', 'such as MON-FRI or SAT,SUN', joinRepeats),
    option('--hours <range,...>', 'such as 08:00-21:00, 09:00-12:00,13:00-17:00 or 22:00-06:00', joinRepeats),
    option('--timezone <zone>', 'an IANA name; or "none", for the zone of each job'),
    option('--except <date,...>', 'the closed dates, such as 2027-12-25,2027-08-01..2027-08-15; or "none"', list),
    option('--add-except <date,...>', 'close these dates too', list),
    option('--remove-except <date,...>', 'open these dates again', list),
    option('--ics <file>', 'take the closed dates from the all-day events of an .ics file; can be repeated', repeated),
    option(
      '--ics-kind <kind>',
      'with --ics: a kind of day that closes, such as "Public holiday"; can be repeated',
      repeated,
    ),
    encodingOption(),
    option('--if-closed <policy>', 'what a run does that comes due while it is closed').choices(['wait', 'skip']),
    option('--remove', 'delete the calendar, if no unfinished job names it').conflicts([
      'days',
      'hours',
      'timezone',
      'except',
      'addExcept',
      'removeExcept',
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
    'calendars daytime --add-except 2027-12-24',
    'calendars office --days MON-FRI --timezone Europe/Paris --ics holidays.ics --if-closed skip',
  )
    .argument('[name]')
    .action(calendars)
}

async function calendars(name: string | undefined, flags: CalendarFlags): Promise<void> {
  const operations = operationsAt(flags)
  const { days, hours, ifClosed, timezone, addExcept, removeExcept, remove, json } = flags
  const zoneOfCalendar = async (): Promise<string | null> => {
    if (timezone !== undefined) return nullIfNone(timezone)
    return name === undefined ? null : ((await operations.calendar(name))?.timezone ?? null)
  }
  if (flags.icsKind && !flags.ics) throw new UsageError('--ics-kind goes with --ics')
  // Together, --except and --ics replace the dates that the calendar had.
  const listed = flags.except?.filter((date) => date !== 'none')
  const except = flags.ics ? [...(listed ?? []), ...(await daysOffIn(flags, await zoneOfCalendar()))] : listed
  const given = { days, hours, ifClosed, timezone: nullIfNone(timezone), except }
  const changes = { ...given, addExcept, removeExcept }
  const hasChanges = Object.values(changes).some((value) => value !== undefined)
  if (name === undefined && (remove || hasChanges)) throw new UsageError('name the calendar to change')
  if (name === undefined) return printCalendars(await operations.calendars(), flags)
  if (remove) {
    await operations.deleteCalendar(name)
    return print(json ? JSON.stringify({ removed: name }) : `Removed the calendar ${name}.`)
  }
  if (hasChanges) {
    // Opening dates of a calendar that does not exist is a mistake, and must not create one.
    const isNew = !removeExcept && !(await operations.calendar(name))
    if (isNew) await operations.createCalendar(name, { ...given, except: [...(except ?? []), ...(addExcept ?? [])] })
    else await operations.changeCalendar(name, changes)
  }
  const calendar = await operations.calendar(name)
  if (!calendar) throw new Error(`there is no calendar ${name}: to create it, give --days, --hours, --except or --ics`)
  await print(json ? jsonOf(calendar) : calendarDetails(calendar))
}

async function daysOffIn({ ics = [], icsKind, encoding }: CalendarFlags, timezone: string | null): Promise<string[]> {
  // Loaded here, so that other commands start without its libraries.
  const { readDaysOff } = await import('../ics/days-off.js')
  const found = []
  for (const file of ics) {
    const { except, kinds, notes } = await parseFile(file, { encoding, bytesMax: ICS_BYTES_MAX }, (text) => {
      // A damaged letter in a title changes no date. It is common, since some programs fold a line inside a character.
      refuseUndecoded(text.slice(0, 'BEGIN:VCALENDAR'.length))
      return readDaysOff(text, { now: Date.now(), timezone, kinds: icsKind })
    })
    for (const note of notes) printToStderr(printable(`${file}: ${note}.`))
    if (except.length === 0) throw new UsageError(`${file} has no day off from today on`)
    found.push({ except, kinds })
  }
  const known = new Set(found.flatMap(({ kinds }) => kinds.map((kind) => kind.toLowerCase())))
  const unknown = icsKind?.find((kind) => !known.has(kind.toLowerCase()))
  if (unknown !== undefined) throw new UsageError(`no coming event is of the kind ${quote(unknown)}`)
  return found.flatMap(({ except }) => except)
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
