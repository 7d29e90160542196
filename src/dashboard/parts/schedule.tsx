import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import { REFRESH_MS, useLive } from '../state/live'
import { type Query, withQuery } from '../state/location'
import { Time, zoneName } from './format'
import { Field, valuesOf } from './forms'

/** In words, with its coming times, as the servers reckon them. */
export function ComingTimes({ schedule, countMax = 5 }: { schedule: Query; countMax?: number }): JSX.Element {
  const { data, failure } = useLive<{ words: string; times: string[] }>(withQuery('next', schedule), REFRESH_MS.quick)
  if (!data) return <p class="faint">{failure?.message ?? 'Loading…'}</p>
  return (
    <div>
      <p class="words">{data.words}</p>
      <ol class="coming">
        {data.times.slice(0, countMax).map((time) => (
          <li key={time}>
            <Time at={time} />
          </li>
        ))}
      </ol>
    </div>
  )
}

const KINDS = {
  delay: { choice: 'After a delay', label: 'Delay', placeholder: '10m', hint: 'Such as 0s, 90s, 1h30m or 2 days.' },
  run_at: {
    choice: 'At a time',
    label: 'Time',
    placeholder: '2027-01-01 09:00',
    hint: 'One that is past runs at once.',
  },
  cron: { choice: 'By cron', label: 'Cron expression', placeholder: '0 9 * * MON-FRI', hint: undefined },
  every: { choice: 'At an interval', label: 'Interval', placeholder: '15m', hint: undefined },
}
type Kind = keyof typeof KINDS

/** The fields of a form that say when a job runs. */
export function WhenFields({
  initial,
}: {
  initial: Partial<Record<Kind | 'timezone' | 'job_id', string | null>>
}): JSX.Element {
  const [kind, setKind] = useState<Kind>(initial.cron ? 'cron' : initial.every ? 'every' : 'delay')
  const [typed, setTyped] = useState<Query>({})
  const { cron, every, timezone, job_id = initial.job_id ?? undefined } = typed
  return (
    <fieldset onInput={({ currentTarget }) => setTyped(valuesOf(currentTarget.form!))}>
      <label class="field">
        <span>When</span>
        <select value={kind} onInput={({ currentTarget }) => setKind(currentTarget.value as Kind)}>
          {Object.entries(KINDS).map(([value, { choice }]) => (
            <option value={value}>{choice}</option>
          ))}
        </select>
      </label>
      <Field key={kind} name={kind} initial={initial[kind]} isRequired {...KINDS[kind]} />
      {(kind === 'cron' || kind === 'run_at') && (
        <Field name="timezone" label="Time zone" initial={initial.timezone ?? zoneName()} />
      )}
      {kind in typed && (cron ?? every) && <ComingTimes schedule={{ cron, every, timezone, job_id }} countMax={3} />}
    </fieldset>
  )
}
