import type { JSX } from 'preact'
import type { NamedCalendarView } from '../../model/calendar'
import { type CalendarEdit, editOfDates } from '../../model/calendar-edit'
import { UNFINISHED_STATUSES } from '../../model/events'
import { counted } from '../../support/plural'
import { Ask } from '../parts/actions'
import { Count, NOTHING } from '../parts/format'
import { changesOf, Choice, Field } from '../parts/forms'
import { type Column, Empty, Heading, Loaded, Table } from '../parts/layout'
import { Failure, send } from '../state/api'
import { useLive } from '../state/live'
import { linkTo, type Query } from '../state/location'

const DATES_SHOWN = 3
const pathOf = (name: string): string => `calendars/${encodeURIComponent(name)}`
const jobsLinkOf = (name: string): string =>
  linkTo('jobs', { calendar: name, status: UNFINISHED_STATUSES.join().toLowerCase() })

const COLUMNS: Column<NamedCalendarView>[] = [
  { name: 'Name', cell: ({ name }) => <span class="id">{name}</span> },
  { name: 'Open', cell: ({ days, hours }) => <span class="text">{`${days} ${hours}`}</span> },
  { name: 'Time zone', cell: ({ timezone }) => timezone ?? <span class="faint">each job's</span> },
  {
    name: 'Except',
    cell: ({ except }) =>
      except.length > DATES_SHOWN ? (
        <details>
          <summary>{except.length} dates and ranges</summary>
          {except.join(', ')}
        </details>
      ) : (
        except.join(', ') || NOTHING
      ),
  },
  { name: 'If closed', cell: ({ if_closed }) => (if_closed === 'skip' ? 'a run is skipped' : 'a run waits') },
  {
    name: 'Unfinished jobs',
    isNumber: true,
    cell: ({ name, jobs }) => (jobs === null ? NOTHING : <Count value={jobs} href={jobsLinkOf(name)} />),
  },
  {
    name: 'Actions',
    isNumber: true,
    cell: (calendar) => (
      <div class="actions">
        <Edit calendar={calendar} />
        <Delete {...calendar} />
      </div>
    ),
  },
]

function Delete({ name, jobs }: NamedCalendarView): JSX.Element {
  return (
    <Ask
      label="Delete"
      title={`Delete the calendar ${name}?`}
      submit="Delete it"
      isDangerous
      perform={() => send('DELETE', pathOf(name), {}).then(() => 'The calendar is deleted.')}
    >
      {jobs ? (
        <p class="notice warn">
          It cannot be deleted while it is named by <a href={jobsLinkOf(name)}>{counted(jobs, 'unfinished job')}</a>.
          Cancel those, or give them another calendar.
        </p>
      ) : null}
    </Ask>
  )
}

export function Calendars(): JSX.Element {
  return (
    <>
      <Heading title="Calendars" aside={<Edit />} />
      <section class="card" aria-label="Every named calendar">
        <Loaded live={useLive<{ calendars: NamedCalendarView[] }>('calendars')}>
          {({ calendars }) =>
            calendars.length === 0 ? (
              <Empty>There are no named calendars. One says when the jobs that name it may start.</Empty>
            ) : (
              <Table columns={COLUMNS} rows={calendars} keyOf={({ name }) => name} />
            )
          }
        </Loaded>
      </section>
    </>
  )
}

const datesIn = (text = ''): string[] =>
  text
    .replaceAll(/\s*\.\.\s*/g, '..')
    .split(/[,\s]+/)
    .filter(Boolean)

async function create({ name, except, ...settings }: Query): Promise<string> {
  await send('POST', pathOf(name!), { ...settings, except: datesIn(except) })
  return `The calendar ${name} is saved.`
}

/** Sends only the fields and the days that were changed, so that whatever a colleague has changed meanwhile stays. */
async function change(
  { name, timezone, days, hours, except, if_closed }: NamedCalendarView,
  values: Query,
): Promise<string> {
  const { except: newDates, ...settings } = changesOf(
    { timezone, days, hours, except, if_closed },
    { ...values, except: datesIn(values.except) },
  )
  await send('PATCH', pathOf(name), { ...settings, ...(newDates ? changedDates(except, newDates as string[]) : {}) })
  return `The calendar ${name} is saved.`
}

function changedDates(before: string[], after: string[]): CalendarEdit {
  try {
    return editOfDates(before, after)
  } catch (error) {
    throw new Failure('invalid_field', `except: ${(error as Error).message}`, 'except')
  }
}

function Edit({ calendar }: { calendar?: NamedCalendarView }): JSX.Element {
  return (
    <Ask
      label={calendar ? 'Edit' : 'New calendar'}
      title={calendar ? `Edit the calendar ${calendar.name}` : 'New calendar'}
      submit="Save"
      perform={(values) => (calendar ? change(calendar, values) : create(values))}
    >
      {calendar?.jobs ? (
        <p>This applies at once to {counted(calendar.jobs, 'job')}, even to runs that are waiting.</p>
      ) : null}
      {!calendar && <Field name="name" label="Name" placeholder="office" isRequired />}
      <div class="pair">
        <Field name="days" label="Days" initial={calendar?.days} placeholder="MON-FRI" />
        <Field name="hours" label="Hours" initial={calendar?.hours} placeholder="08:00-21:00" />
      </div>
      <Field name="timezone" label="Time zone" initial={calendar?.timezone} hint="Empty for the zone of each job." />
      <Field
        name="except"
        label="Except"
        kind="lines"
        initial={calendar?.except.join(', ')}
        placeholder="2027-12-25, 2027-08-01..2027-08-15"
      />
      <Choice
        name="if_closed"
        label="A run that is due while it is closed"
        initial={calendar?.if_closed}
        choices={{ wait: 'Waits until it opens', skip: 'Is skipped' }}
      />
    </Ask>
  )
}
