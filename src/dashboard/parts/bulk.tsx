import type { ComponentProps, JSX } from 'preact'
import type { BulkOp, BulkView } from '../../model/bulk'
import { counted } from '../../support/plural'
import { Action, AskWithFreshData } from './actions'
import { Facts, Loaded } from './layout'
import { Failure, send } from '../state/api'
import { REFRESH_MS, useLive } from '../state/live'
import { go, type Query } from '../state/location'

const WORDS: Record<BulkOp, { verb: string; past: string; effect: string }> = {
  pause: { verb: 'Pause', past: 'paused', effect: 'Attempts that have been dispatched go on.' },
  resume: { verb: 'Resume', past: 'resumed', effect: 'One-off jobs that are overdue run at once.' },
  cancel: { verb: 'Cancel', past: 'cancelled', effect: 'Attempts that are running are told to stop.' },
  delete: { verb: 'Delete', past: 'deleted', effect: 'They are forgotten, with their history. This cannot be undone.' },
}

export function BulkActions({ filter }: { filter: Query }): JSX.Element {
  return (
    <>
      {(Object.keys(WORDS) as BulkOp[]).map((op) => (
        <AskWithFreshData key={op} label={`${WORDS[op].verb} all`} prepare={() => questionFor(op, filter)} />
      ))}
    </>
  )
}

async function questionFor(op: BulkOp, filter: Query): ReturnType<ComponentProps<typeof AskWithFreshData>['prepare']> {
  const { verb, past, effect } = WORDS[op]
  const { matched, exact } = await send<{ matched: number; exact: boolean }>('POST', 'bulk', {
    ...filter,
    op,
    dry_run: true,
  })
  if (matched === 0 && exact) throw new Failure('not_found', `No job that matches can be ${past}.`)
  return {
    title: `${verb} ${exact ? '' : 'over '}${counted(matched, 'job')}?`,
    submit: `${verb} them`,
    isDangerous: op === 'cancel' || op === 'delete',
    children: (
      <>
        <Facts
          facts={[
            ['Id begins with', filter.prefix],
            ['Type', filter.type],
            ['Status', filter.status],
          ]}
        />
        <p>This covers all pages, and any job that comes to match meanwhile. {effect}</p>
      </>
    ),
    async perform() {
      const { id } = await send<{ id: string }>('POST', 'bulk', { ...filter, op })
      go('jobs', { ...filter, bulk: id })
      return 'The servers have begun, and go on if you close the page.'
    },
  }
}

export function BulkProgress({ id }: { id: string }): JSX.Element {
  const path = `bulk/${encodeURIComponent(id)}`
  const stop = (): Promise<string> =>
    send('DELETE', path, {}).then(() => 'It is called off. Jobs that it has changed stay so.')
  return (
    <Loaded live={useLive<BulkView>(path, REFRESH_MS.quick / 2)}>
      {({ op, matched, changed, done, stopped }) => (
        <p class={`notice spaced ${done && !stopped ? 'good' : 'busy'}`}>
          {!done && <progress aria-label="Changed" max={matched || 1} value={changed} />} {counted(changed, 'job')}{' '}
          {WORDS[op].past}
          {stopped ? ', and then it was called off.' : done ? '.' : ' so far. '}
          {!done && !stopped && <Action label="Call off" perform={stop} />}
        </p>
      )}
    </Loaded>
  )
}
