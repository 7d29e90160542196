import type { ComponentProps, JSX } from 'preact'
import { useEffect } from 'preact/hooks'
import type { FailureGroupsView } from '../../model/overview'
import { counted } from '../../support/plural'
import { AskWithFreshData } from './actions'
import { Field, Tick } from './forms'
import { Facts, Loaded } from './layout'
import { Failure, get, revision, send } from '../state/api'
import { REFRESH_MS, useLive } from '../state/live'
import { go, place, type Query, withQuery } from '../state/location'

const TYPES_NAMED_MAX = 5

export function Redrive({ label, filter }: { label: string; filter: Query }): JSX.Element {
  return <AskWithFreshData label={label} prepare={() => questionFor(filter)} />
}

/** It counts afresh, and the redrive is then held to the runs that had failed by that moment. */
async function questionFor(filter: Query): ReturnType<ComponentProps<typeof AskWithFreshData>['prepare']> {
  const all = await get<FailureGroupsView>(withQuery('dead/groups', filter))
  if (all.last_failed_at === null) throw new Failure('not_found', 'No failed run matches any more.')
  const counting = { ...filter, to: all.exact ? all.last_failed_at : new Date().toISOString() }
  const wanted = await get<FailureGroupsView>(withQuery('dead/groups', { ...counting, skip_superseded: 'true' }))
  const supersededCount = all.exact && wanted.exact ? all.matched - wanted.matched : 0

  const { types, groups } = wanted.matched > 0 ? wanted : all
  const typeNames =
    types.length > TYPES_NAMED_MAX ? counted(types.length, 'type') : types.map(({ type }) => type).join(', ')
  return {
    title: `Retry ${wanted.exact ? '' : 'over '}${counted(wanted.matched, 'run')}?`,
    submit: 'Retry',
    children: (
      <>
        <Facts
          facts={[
            ['Type', typeNames],
            [
              'Error',
              groups.length === 1
                ? groups[0]!.pattern
                : `${counted(groups.length, 'kind')}, the most common being: ${groups[0]?.pattern}`,
            ],
          ]}
        />
        <p>
          Each gets fresh attempts. Runs that fail from now on are not included. This goes on if you close the page, and
          cannot be called off; pausing the type holds it.
        </p>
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
      const { id, matched } = await send<{ id: string; matched: number }>('POST', 'dead/retry', request)
      go('dead', { ...place.value.query, cursor: undefined, back: undefined, redrive: id, of: String(matched), spread })
      return `Reopening ${counted(matched, 'run')}.`
    },
  }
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
