import type { JSX } from 'preact'
import { hasKeyLimits, NO_KEY_LIMITS } from '../../model/key-settings'
import { PACED_BY_MODE, type PacingMode } from '../../model/type-settings'
import type { KeyView, TypeView } from '../../model/overview'
import { send } from '../state/api'
import { type Query, withQuery } from '../state/location'
import { Action, Ask } from './actions'
import { changesOf, Choice, Field, wholeNumberOr } from './forms'
import type { TypeSettingsView } from '../state/type-settings'

// Names go in the query, since a browser would resolve one such as `..` out of a path.
const changeType = (type: string, changes: object): Promise<unknown> =>
  send('PATCH', withQuery('types', { type }), changes)
const changeKey = (type: string, key: string, changes: object): Promise<unknown> =>
  send('PATCH', withQuery('keys', { type, key }), changes)

const pauseText = (name: string, wasPaused: boolean): string =>
  `${name} is ${wasPaused ? 'no longer paused' : 'paused'}.`

export function PauseType({ type, paused }: Pick<TypeView, 'type' | 'paused'>): JSX.Element {
  const perform = (): Promise<string> => changeType(type, { paused: !paused }).then(() => pauseText(type, paused))
  return <Action label={paused ? 'Resume' : 'Pause'} type={type} perform={perform} />
}

export function PauseKey({ type, view: { key, paused } }: { type: string; view: KeyView }): JSX.Element {
  const perform = (): Promise<string> => changeKey(type, key, { paused: !paused }).then(() => pauseText(key, paused))
  return <Action label={paused ? 'Resume' : 'Pause'} type={type} perform={perform} />
}

export function LimitType({ type, rate, concurrency }: TypeSettingsView): JSX.Element {
  const perform = async (values: Query): Promise<string> => {
    await changeType(
      type,
      changesOf({ rate, concurrency }, { rate: values.rate, concurrency: wholeNumberOr(values.concurrency) }),
    )
    return `The limits of ${type} are set.`
  }
  return (
    <Ask label="Limits" type={type} title={`Limits of ${type}`} submit="Set limits" perform={perform}>
      <Field
        name="rate"
        label="Rate"
        initial={rate}
        placeholder="100/s"
        hint="Of starts, over all workers. Empty for no limit."
      />
      <Field
        name="concurrency"
        label="Concurrency"
        initial={concurrency}
        hint="Attempts at once, over all workers. Empty for no limit."
      />
    </Ask>
  )
}

const ORDERS = { no: 'Any order', yes: 'One at a time, in order', strict: 'In order, and a failed run holds its key' }

const PACING_MODES: Record<PacingMode, string> = {
  auto: 'Once a job has a key or a priority',
  on: 'Always',
  off: 'Never: keys limit nothing, and a priority is refused',
}

export function EditTypeSettings({ type, lead, events, pacing, per_key: perKey }: TypeSettingsView): JSX.Element {
  const { rate, concurrency, ordered } = { ...NO_KEY_LIMITS, ...perKey }
  const perform = async (values: Query): Promise<string> => {
    const {
      paced: newPaced,
      lead: newLead,
      events: newEvents,
      ...keyChanges
    } = changesOf(
      { lead, events, paced: PACED_BY_MODE[pacing], concurrency, rate, ordered },
      {
        lead: values.lead,
        events: values.events,
        paced: PACED_BY_MODE[values.paced as PacingMode],
        concurrency: wholeNumberOr(values.key_concurrency),
        rate: values.key_rate,
        ordered: values.ordered === 'strict' ? 'strict' : values.ordered === 'yes',
      },
    )
    const per_key = Object.keys(keyChanges).length > 0 ? keyChanges : undefined
    await changeType(type, { paced: newPaced, lead: newLead, events: newEvents, per_key })
    return `The settings of ${type} are saved.`
  }
  return (
    <Ask label="Settings" type={type} title={`Settings of ${type}`} submit="Save" perform={perform}>
      <Field
        name="lead"
        label="Lead"
        initial={lead}
        placeholder="1s"
        hint="Publishes runs this early, so that workers start them on time."
      />
      <Choice name="events" label="Events" initial={events} choices={{ all: 'All', outcomes: 'Outcomes only' }} />
      <Choice name="paced" label="Paced" initial={pacing} choices={PACING_MODES} />
      <Field
        name="key_concurrency"
        label="Concurrency of each key"
        initial={concurrency}
        hint="Any limit on keys makes the type paced."
      />
      <Field name="key_rate" label="Rate of each key" initial={rate} placeholder="5/s" />
      <Choice
        name="ordered"
        label="Order of each key"
        initial={ordered === 'strict' ? 'strict' : ordered ? 'yes' : 'no'}
        choices={ORDERS}
      />
    </Ask>
  )
}

export function LimitKey({
  type,
  view: { key, rate, concurrency, weight },
}: {
  type: string
  view: KeyView
}): JSX.Element {
  const perform = async (values: Query): Promise<string> => {
    const after = {
      rate: values.rate,
      concurrency: wholeNumberOr(values.concurrency),
      weight: wholeNumberOr(values.weight),
    }
    await changeKey(type, key, changesOf({ rate, concurrency, weight }, after))
    return `The limits of ${key} are set.`
  }
  return (
    <Ask label="Limits" type={type} title={`Limits of the key ${key}`} submit="Set limits" perform={perform}>
      <Field name="rate" label="Rate" initial={rate} placeholder="5/s" hint="Empty for the type's limit on each key." />
      <Field
        name="concurrency"
        label="Concurrency"
        initial={concurrency}
        hint="Empty for the type's limit on each key."
      />
      <Field
        name="weight"
        label="Weight"
        initial={weight}
        hint="The key gets this many times the usual share of turns."
      />
    </Ask>
  )
}

export function settingsText({
  rate,
  concurrency,
  lead,
  events,
  paced,
  pacing,
  per_key: perKey,
}: TypeSettingsView): string {
  const keyLimits = [
    perKey?.ordered && (perKey.ordered === 'strict' ? 'strictly ordered' : 'ordered'),
    perKey?.rate,
    perKey?.concurrency && `${perKey.concurrency} at once`,
  ]
  return [
    rate,
    concurrency && `${concurrency} at once`,
    lead && `lead ${lead}`,
    events === 'outcomes' && 'outcomes only',
    paced ? 'paced' : pacing === 'off' && 'never paced',
    hasKeyLimits(perKey) && `each key: ${keyLimits.filter(Boolean).join(', ')}`,
  ]
    .filter(Boolean)
    .join(', ')
}
