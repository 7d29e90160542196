import type { JSX } from 'preact'
import { useEffect } from 'preact/hooks'
import type { FailureGroupsView } from '../../model/overview'
import { counted } from '../../support/plural'
import { AskWithFreshData } from './actions'
import type { Question } from './dialog'
import { ErrorPattern } from './error-pattern'
import { Field, Tick, TypedValues } from './forms'
import { Facts, Loaded } from './layout'
import { SOME_TYPE } from '../state/access'
import { Failure, get, revision, send } from '../state/api'
import { REFRESH_MS, useLive } from '../state/live'
import { go, place, type Query, withQuery } from '../state/location'

const TYPES_NAMED_MAX = 5

export function Redrive({ label, filter }: { label: string; filter: Query }): JSX.Element {
  const type = filter.type ?? SOME_TYPE
  return <AskWithFreshData label={label} role="operate" type={type} prepare={() => questionFor(filter)} />
}

/** It counts afresh, and the redrive is then held to the runs that had failed by that moment. */
async function questionFor(filter: Query): Promise<Question> {
  const count = (query: Query): Promise<FailureGroupsView> => get(withQuery('dead/groups', query))
  const all = await count(filter)
  if (all.last_failed_at === null) throw new Failure('not_found', 'No failed run matches any more.')
  const counting = { ...filter, to: all.exact ? all.last_failed_at : (filter.to ?? new Date().toISOString()) }
  const [retryable, wanted] = await Promise.all([
    count({ ...counting, skip_expired: 'true' }),
    count({ ...counting, skip_expired: 'true', skip_superseded: 'true' }),
  ])
  if (retryable.exact && retryable.matched === 0) {
    throw new Failure('conflict', 'All of these runs have expired, so none can be retried.')
  }
  const [expiredCount, supersededCount] = [difference(all, retryable), difference(retryable, wanted)]
  const chosenBy = ({ superseded }: Query): FailureGroupsView => (superseded ? retryable : wanted)

  return {
    title: (values) => `Retry ${chosenBy(values).exact ? '' : 'over '}${counted(chosenBy(values).matched, 'run')}?`,
    submit: 'Retry',
    children: (
      <>
        <TypedValues.Consumer>{(values) => <Chosen {...chosenBy(values)} />}</TypedValues.Consumer>
        <p>
          Each gets fresh attempts. Later failures are not included. This goes on if you close the page, and cannot be
          called off; pausing the type holds it.
        </p>
        {expiredCount > 0 && <p>This leaves out {counted(expiredCount, 'expired run')}, which cannot be retried.</p>}
        {supersededCount > 0 && (
          <Tick
            name="superseded"
            label={`Also retry ${counted(supersededCount, 'run')} of jobs that have since succeeded or been cancelled`}
          />
        )}
        <Field name="spread" label="Spread over" placeholder="10m" hint="Empty to retry them all at once." />
      </>
    ),
    async perform({ spread, superseded }) {
      if (wanted.matched === 0 && wanted.exact && !superseded) {
        throw new Failure(
          'not_found',
          'All of these runs are superseded. Tick the box to retry them anyway.',
          'superseded',
        )
      }
      const request = { ...counting, spread, skip_superseded: !superseded }
      const { id, matched, exact } = await send<{ id: string; matched: number; exact: boolean }>(
        'POST',
        'dead/retry',
        request,
      )
      if (matched === 0 && exact) {
        throw new Failure(
          'conflict',
          'These runs have been retried or dismissed since this was shown, so nothing was done.',
        )
      }
      go('dead', { ...place.value.query, cursor: undefined, back: undefined, redrive: id, of: String(matched), spread })
      return `Reopening ${counted(matched, 'run')}.`
    },
  }
}

/** It is not known unless both counts are whole. */
function difference(more: FailureGroupsView, fewer: FailureGroupsView): number {
  return more.exact && fewer.exact ? more.matched - fewer.matched : 0
}

function Chosen({ types, groups: [largest, ...others] }: FailureGroupsView): JSX.Element | null {
  if (!largest) return null
  const typeNames =
    types.length > TYPES_NAMED_MAX ? counted(types.length, 'type') : types.map(({ type }) => type).join(', ')
  const error = (
    <>
      {others.length > 0 && `${counted(others.length + 1, 'kind')}, the most common being: `}
      <ErrorPattern pattern={largest.pattern} />
    </>
  )
  return (
    <Facts
      facts={[
        ['Type', typeNames],
        ['Error', error],
      ]}
    />
  )
}

export function RedriveProgress({ redrive = '', of, spread }: Query): JSX.Element {
  const live = useLive<{ retried: number; done: boolean }>(
    `dead/retry/${encodeURIComponent(redrive)}`,
    REFRESH_MS.quick / 2,
  )
  useEffect(() => void (live.data?.done && revision.set(revision.value + 1)), [live.data?.done])
  const matched = Number(of)
  return (
    <Loaded live={live}>
      {({ retried, done }) => (
        <p class={`notice ${done ? 'good' : 'busy'}`}>
          {!done && <progress aria-label="Reopened" max={matched || 1} value={retried} />} {counted(retried, 'run')}{' '}
          reopened
          {done ? '.' : ' so far.'} {spread ? `Their attempts start over ${spread}, and` : 'They wait for workers, and'}{' '}
          any that fail again come back here.
          {done &&
            retried < matched &&
            ` ${matched - retried} could not be reopened: they had expired, or their jobs had changed.`}
        </p>
      )}
    </Loaded>
  )
}
