import type { JSX } from 'preact'
import type { TypeView } from '../../model/overview'
import { send } from '../state/api'
import type { Query } from '../state/location'
import { Action, Ask, Field, wholeNumberOr } from './forms'

function change(type: string, changes: object): Promise<unknown> {
  return send('PATCH', `types/${type}`, changes)
}

export function PauseType({ type, paused }: Pick<TypeView, 'type' | 'paused'>): JSX.Element {
  const perform = (): Promise<string> =>
    change(type, { paused: !paused }).then(() => `${type} is ${paused ? 'running again' : 'paused'}.`)
  return <Action label={paused ? 'Resume' : 'Pause'} perform={perform} />
}

export function LimitType({ type, rate, concurrency }: TypeView): JSX.Element {
  const perform = async ({ rate, concurrency }: Query): Promise<string> => {
    await change(type, { rate: rate ?? null, concurrency: wholeNumberOr(concurrency) ?? null })
    return `The limits of ${type} are set.`
  }
  return (
    <Ask label="Limits" title={`Limits of ${type}`} submit="Set limits" perform={perform}>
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
