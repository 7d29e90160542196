import type { JSX } from 'preact'
import { useContext, useState } from 'preact/hooks'
import type { JobView } from '../../model/job-view'
import { MINUTE_MS } from '../../model/time/duration'
import { namesMonths } from '../../model/time/months'
import { isOffset } from '../../model/time/zone'
import { Failure, get } from '../state/api'
import { REFRESH_MS, useLive } from '../state/live'
import { type Query, withQuery } from '../state/location'
import { Time } from './format'
import { Field, Tick, TypedValues } from './forms'

interface Preview {
  words: string
  times: string[]
  warnings: string[]
}

/** The fields of a job that its times depend on. */
export type Timing = Partial<
  Pick<
    JobView,
    | 'job_id'
    | 'run_at'
    | 'delay'
    | 'cron'
    | 'every'
    | 'rrule'
    | 'timezone'
    | 'start_at'
    | 'end_at'
    | 'spread'
    | 'calendar'
    | 'dst'
    | 'created_at'
    | 'start_zone'
    | 'keeps_old_times'
  >
>

/** A job shows its start with an offset. To keep a named zone, it must be sent back with that name too. */
export function startWithZone({ start_at, start_zone }: Timing): string | undefined {
  return start_at && start_zone && !isOffset(start_zone) && /[+-]\d\d:\d\d$/.test(start_at)
    ? `${start_at}[${start_zone}]`
    : (start_at ?? undefined)
}

function previewPath({
  job_id,
  run_at,
  delay,
  cron,
  every,
  rrule,
  timezone,
  start_at,
  end_at,
  spread,
  calendar,
  dst,
  created_at,
  start_zone,
  keeps_old_times,
}: Timing): string {
  const followsWallClock = cron ?? rrule ?? ((timezone && /\d\s*[dw]/i.test(every ?? '')) || namesMonths(every))
  const query = {
    ...{ job_id, run_at, delay, cron, every, rrule, spread },
    timezone: timezone ?? (keeps_old_times ? 'UTC' : undefined),
    calendar: calendarText({ calendar }),
    ...((cron ?? every ?? rrule) && { start_at: startWithZone({ start_at, start_zone }), end_at, created_at }),
    ...(followsWallClock && { dst_gap: dst?.gap, dst_repeat: dst?.repeat }),
  }
  return withQuery('next', query as Query)
}

const isPast = (time: string | undefined): boolean => time !== undefined && Date.parse(time) < Date.now() - MINUTE_MS

/** In words, with its coming times, as the servers reckon them. */
export function ComingTimes({ timing, countMax }: { timing: Timing; countMax: number }): JSX.Element {
  const { data, failure } = useLive<Preview>(previewPath(timing), REFRESH_MS.quick)
  if (!data) return <p class="faint">{failure?.message ?? 'Loading…'}</p>
  return (
    <div>
      <p class="words">{data.words}</p>
      <ol class="coming">
        {data.times.slice(0, countMax).map((time) => (
          <li key={time}>
            <Time at={time} isFull />
          </li>
        ))}
      </ol>
      {countMax > 0 && data.warnings.map((warning) => <p class="notice warn">{warning}</p>)}
    </div>
  )
}

const KINDS = {
  delay: { choice: 'After a delay', label: 'Delay', placeholder: '10m', hint: 'Such as 0s, 90s, 1h30m or 2 days.' },
  run_at: { choice: 'At a time', label: 'Time', placeholder: '2027-01-01 09:00', hint: undefined },
  cron: { choice: 'By cron', label: 'Cron expression', placeholder: '0 9 * * MON-FRI', hint: undefined },
  every: { choice: 'At an interval', label: 'Interval', placeholder: '15m', hint: 'Such as 15m, 1 day or 1 month.' },
  rrule: {
    choice: 'By a repeat rule',
    label: 'Repeat rule',
    placeholder: 'FREQ=WEEKLY;INTERVAL=2;BYDAY=TU',
    hint: undefined,
  },
}
type Kind = keyof typeof KINDS

/** What the job's timing would be with the values of `WhenFields`. A field that is in the form and empty is cleared. */
function timingOf(job: Timing, values: Query): Timing {
  const { run_at, delay, cron, every, rrule, timezone, start_at, end_at, calendar, spread } = values
  const given = { run_at, delay, cron, every, rrule, timezone, start_at, end_at, spread }
  return {
    ...job,
    ...given,
    job_id: values.job_id ?? job.job_id,
    calendar: calendar === calendarText(job) ? job.calendar : calendar,
  }
}

/** A field of one line would drop a rule's line breaks, and so join its lines. Spaces keep them apart. */
export function onOneLine(rrule: string): string {
  return rrule
    .trim()
    .replace(/\r?\n[ \t]+(?!DTSTART|RRULE|EXDATE)/gi, '')
    .replace(/\s*\n\s*/g, ' ')
}

export function calendarText({ calendar }: Timing): string | undefined {
  return calendar && typeof calendar === 'object' ? JSON.stringify(calendar) : (calendar ?? undefined)
}

/** A mistyped year would run the job at once, so a time that is past must be meant. */
export async function refusePastTime({ run_at, timezone, run_overdue: isMeant }: Query): Promise<void> {
  if (!run_at || isMeant) return
  const [time] = (await get<Preview>(previewPath({ run_at, timezone }))).times
  if (isPast(time)) {
    throw new Failure(
      'invalid_field',
      'That time is past. Correct it, or tick the box to run the job at once.',
      'run_at',
    )
  }
}

/** The fields of a form that say when a job runs, and the times that they mean. */
export function WhenFields({ job }: { job: Timing }): JSX.Element {
  const [kind, setKind] = useState<Kind>(job.cron ? 'cron' : job.every ? 'every' : job.rrule ? 'rrule' : 'delay')
  const values = useContext(TypedValues)
  const recurs = kind !== 'delay' && kind !== 'run_at'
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
      <Field
        key={kind}
        name={kind}
        initial={
          job.created_at && !recurs ? undefined : kind === 'rrule' && job.rrule ? onOneLine(job.rrule) : job[kind]
        }
        isRequired
        {...KINDS[kind]}
      />
      <Field
        name="timezone"
        label="Time zone"
        initial={job.timezone}
        placeholder="UTC"
        hint="For cron, days, months, a calendar and times with no offset."
      />
      {kind === 'run_at' && <Tick name="run_overdue" label="If that time is past, run the job at once" />}
      {recurs && (
        <div class="pair">
          <Field name="start_at" label="From" initial={job.start_at} hint="An interval counts from here." />
          <Field name="end_at" label="Until" initial={job.end_at} />
        </div>
      )}
      <div class="pair">
        <Field name="calendar" label="Calendar" initial={calendarText(job)} hint="The name of one that is saved." />
        <Field name="spread" label="Spread" initial={job.spread} hint="Starts each run up to this much later." />
      </div>
      {values[kind] && <ComingTimes timing={timingOf(job, values)} countMax={3} />}
    </fieldset>
  )
}
