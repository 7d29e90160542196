import type { JSX } from 'preact'
import { useContext, useState } from 'preact/hooks'
import { MINUTE_MS } from '../../model/time/duration'
import { formatWithZone } from '../../model/time/time'
import { isKnownZone, isOffset } from '../../model/time/zone'
import { Failure } from '../state/api'
import { impliedZoneOf } from '../state/form-zone'
import { REFRESH_MS, useLive } from '../state/live'
import { type Query, withQuery } from '../state/location'
import { zone } from '../state/preferences'
import { Time, zoneName } from './format'
import { Field, NOT_YET_READ, SurroundingForm, Tick, TimeField, TypedValues } from './forms'

interface Preview {
  words: string
  times: string[]
  warnings: string[]
}

/** A schedule in words, with its coming times, as `GET /next` reckons them for this query. */
export function ComingTimes({ query, countMax }: { query: Query; countMax: number }): JSX.Element {
  const { data, failure } = useLive<Preview>(withQuery('next', query), REFRESH_MS.quick)
  const { explain } = useContext(SurroundingForm)
  if (!data || (failure && failure.code !== 'disconnected')) {
    return <p class="faint">{failure ? explain(failure) : 'Loading…'}</p>
  }
  return (
    <div>
      <p class="words">{data.words}</p>
      <ol class="coming">
        {data.times.slice(0, countMax).map((time) => (
          <li>
            <Time at={time} isFull />
          </li>
        ))}
      </ol>
      {countMax > 0 && data.warnings.map((message) => <p class="notice warn">{explain({ message })}</p>)}
    </div>
  )
}

const KINDS = {
  delay: { choice: 'After a delay', label: 'Delay', placeholder: '10m', hint: 'Such as 0s, 90s, 1h30m or 2 days.' },
  run_at: { choice: 'At a time', label: 'Time' },
  cron: { choice: 'By cron', label: 'Cron expression', placeholder: '0 9 * * MON-FRI' },
  every: { choice: 'At an interval', label: 'Interval', placeholder: '15m', hint: 'Such as 15m, 1 day or 1 month.' },
  rrule: {
    choice: 'By a repeat rule',
    label: 'Repeat rule',
    placeholder: 'FREQ=WEEKLY;INTERVAL=2;BYDAY=TU',
    hint: 'An RFC 5545 rule, as calendar programs write it.',
  },
}
type Kind = keyof typeof KINDS

const TIME_FIELDS = ['run_at', 'start_at', 'end_at']
/** The fields of `WhenFields` that a job's times depend on. */
const TIMING_FIELDS = [...Object.keys(KINDS), 'start_at', 'end_at', 'timezone', 'calendar', 'spread', 'expire_after']

/**
 * The timing fields among a form's values. A time field adds an offset, which would become the zone of a job that names
 * none. So times are sent in UTC, or at the offset that is the job's zone already.
 */
export function timingOf(values: Query, startZone: string | null = null): Query {
  const offset = !values.timezone && startZone && isOffset(startZone) ? startZone : null
  const valueOf = (name: string, text = ''): string | undefined =>
    TIME_FIELDS.includes(name) && /^\d{4}-.*T.*[+-]\d\d:\d\d$/.test(text) && !Number.isNaN(Date.parse(text))
      ? formatWithZone(Date.parse(text), offset)
      : values[name]
  return Object.fromEntries(TIMING_FIELDS.map((name) => [name, valueOf(name, values[name])]))
}

/** A mistyped year would run the job at once, so a time that is past must be meant. */
export function refusePastTime({ run_at, run_overdue: isMeant }: Query): void {
  if (!run_at || isMeant) return
  const time = /^\d+$/.test(run_at) ? Number(run_at) : Date.parse(run_at.replace(/\[.*/, ''))
  if (!(time < Date.now() - MINUTE_MS)) return
  throw new Failure('invalid_field', 'That time is past. Correct it, or tick the box to run the job at once.', 'run_at')
}

interface WhenFieldsProps {
  initial: Query
  /** The query of `GET /next` that shows what these values would do. */
  previewOf: (values: Query) => Query
  /** The job's `start_zone`. */
  startZone?: string | null
  /** The zone on whose wall clock the job recurs, if any. Its start and end keep their wall times in another. */
  wallZone?: string
}

/** The fields of a form that say when a job runs, and the times that they mean. */
export function WhenFields({ initial, previewOf, startZone, wallZone }: WhenFieldsProps): JSX.Element {
  const [kind, setKind] = useState((Object.keys(KINDS) as Kind[]).find((name) => initial[name]) ?? 'delay')
  const values = useContext(TypedValues)
  const { timezone: typedZone, cron, rrule } = values === NOT_YET_READ ? initial : values
  zone.use()
  const implied = impliedZoneOf({ kind, cron, rrule, startZone }, zoneName())
  const timezone = typedZone && isKnownZone(typedZone) ? typedZone : implied.zone
  const recurs = kind !== 'delay' && kind !== 'run_at'
  const bound = { timezone, wallZone }
  return (
    <fieldset>
      <label class="field">
        <span>When</span>
        <select value={kind} onInput={({ currentTarget }) => setKind(currentTarget.value as Kind)}>
          {Object.entries(KINDS).map(([value, { choice }]) => (
            <option value={value}>{choice}</option>
          ))}
        </select>
      </label>
      {kind === 'run_at' ? (
        <TimeField name={kind} initial={initial.run_at} timezone={timezone} isRequired {...KINDS[kind]} />
      ) : (
        <Field key={kind} name={kind} initial={initial[kind]} isRequired {...KINDS[kind]} />
      )}
      <Field
        name="timezone"
        label="Time zone"
        initial={initial.timezone}
        placeholder={recurs ? implied.zone : (startZone ?? 'None')}
        hint={typedZone ? 'For the schedule, its calendar and the times in this form.' : implied.text}
      />
      {kind === 'run_at' && <Tick name="run_overdue" label="If that time is past, run the job at once" />}
      {recurs && (
        <div class="pair">
          <TimeField
            name="start_at"
            label="From"
            initial={initial.start_at}
            hint="An interval or a rule counts from here."
            {...bound}
          />
          <TimeField name="end_at" label="Until" initial={initial.end_at} {...bound} />
        </div>
      )}
      <div class={recurs ? 'preview tall' : 'preview'}>
        {values[kind] && <ComingTimes query={previewOf(values)} countMax={3} />}
      </div>
      <div class="pair">
        <Field name="calendar" label="Calendar" initial={initial.calendar} hint="The name of one that is saved." />
        <Field name="spread" label="Spread" initial={initial.spread} hint="Starts each run up to this much later." />
        <Field
          name="expire_after"
          label="Expire after"
          initial={initial.expire_after}
          hint="No attempt starts later than this after a run's time."
        />
        <Field
          name="alert_after"
          label="Alert after"
          initial={initial.alert_after}
          hint="A run that has not succeeded this long after its time is overdue."
        />
      </div>
    </fieldset>
  )
}
