import type { JSX } from 'preact'
import type { NamedCalendarView } from '../../model/calendar'
import { counted } from '../../support/plural'
import { Ask } from '../parts/actions'
import { Count, NOTHING } from '../parts/format'
import { changesOf, Choice, Field } from '../parts/forms'
import { type Column, Empty, Heading, Loaded, Table } from '../parts/layout'
import { Failure, get, send } from '../state/api'
import { useLive } from '../state/live'
import type { Query } from '../state/location'

const DATES_SHOWN = 3
const pathOf = (name: string): string => `calendars/${encodeURIComponent(name)}`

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
  { name: 'Unfinished jobs', isNumber: true, cell: ({ jobs }) => (jobs === null ? NOTHING : <Count value={jobs} />) },
  {
    name: 'Actions',
    isNumber: true,
    cell: (calendar) => (
      <div class="actions">
        <Edit calendar={calendar} />
        {calendar.jobs === 0 && (
          <Ask
            label="Delete"
            title={`Delete the calendar ${calendar.name}?`}
            submit="Delete it"
            isDangerous
            perform={() => send('DELETE', pathOf(calendar.name), {}).then(() => 'The calendar is deleted.')}
          />
        )}
      </div>
    ),
  },
]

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

function settingsOf(calendar: NamedCalendarView | undefined): Record<string, string | null> {
  const { timezone = null, days = null, hours = null, except = [], if_closed = 'wait' } = calendar ?? {}
  return { timezone, days, hours, except: except.join(', ') || null, if_closed }
}

function Edit({ calendar }: { calendar?: NamedCalendarView }): JSX.Element {
  const shown = settingsOf(calendar)
  // Saving replaces the whole calendar, so the changes are made to the latest one, which a colleague may have edited.
  const perform = async ({ name = calendar!.name, ...values }: Query): Promise<string> => {
    const latest = (await get<{ calendars: NamedCalendarView[] }>('calendars')).calendars.find(
      (other) => other.name === name,
    )
    if (latest && !calendar) throw new Failure('conflict', 'There is a calendar of that name already.', 'name')
    const settings = { ...settingsOf(latest ?? calendar), ...changesOf(shown, values) }
    await send('PUT', pathOf(name), {
      ...settings,
      except: (settings.except as string | null)?.split(/[,\s]+/).filter(Boolean),
    })
    return `The calendar ${name} is saved.`
  }
  return (
    <Ask
      label={calendar ? 'Edit' : 'New calendar'}
      title={calendar ? `Edit the calendar ${calendar.name}` : 'New calendar'}
      submit="Save"
      perform={perform}
    >
      {calendar?.jobs ? (
        <p>This applies at once to {counted(calendar.jobs, 'job')}, even to runs that are waiting.</p>
      ) : null}
      {!calendar && <Field name="name" label="Name" placeholder="office" isRequired />}
      <div class="pair">
        <Field name="days" label="Days" initial={shown.days} placeholder="MON-FRI" />
        <Field name="hours" label="Hours" initial={shown.hours} placeholder="08:00-21:00" />
      </div>
      <Field name="timezone" label="Time zone" initial={shown.timezone} hint="Empty for the zone of each job." />
      <Field
        name="except"
        label="Except"
        kind="lines"
        initial={shown.except}
        placeholder="2027-12-25, 2027-08-01..2027-08-15"
      />
      <Choice
        name="if_closed"
        label="A run that is due while it is closed"
        initial={shown.if_closed}
        choices={{ wait: 'Waits until it opens', skip: 'Is skipped' }}
      />
    </Ask>
  )
}
