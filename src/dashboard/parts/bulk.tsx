import type { JSX } from 'preact'
import type { BulkOp, BulkView } from '../../model/bulk'
import type { Matched } from '../../model/live-config'
import { counted } from '../../support/plural'
import { SOME_TYPE } from '../state/access'
import { Failure, get, send } from '../state/api'
import { REFRESH_MS, useLive } from '../state/live'
import { go, type Query } from '../state/location'
import { Action, AskWithFreshData } from './actions'
import type { Question } from './dialog'
import { Choice } from './forms'
import { Facts, Loaded } from './layout'

const WORDS: Record<BulkOp, { verb: string; past: string; effect: string }> = {
  pause: { verb: 'Pause', past: 'paused', effect: 'Attempts that have been dispatched go on.' },
  resume: { verb: 'Resume', past: 'resumed', effect: 'One-off jobs that are overdue run at once.' },
  cancel: { verb: 'Cancel', past: 'cancelled', effect: 'Attempts that are running are told to stop.' },
  delete: { verb: 'Delete', past: 'deleted', effect: 'They are forgotten, with their history. This cannot be undone.' },
  move: { verb: 'Move', past: 'moved', effect: 'They get another type.' },
}
/** Each takes a count of its own. Older ones are undone from the audit log. */
const PAUSES_OFFERED_MAX = 3

const count = (request: Query): Promise<Matched> => send('POST', 'bulk', { ...request, dry_run: true })
const jobsText = ({ matched, exact }: Matched): string => `${exact ? '' : 'over '}${counted(matched, 'job')}`

async function start(request: Query, shownFilter: Query): Promise<string> {
  const { id } = await send<{ id: string }>('POST', 'bulk', request)
  go('jobs', { ...shownFilter, bulk: id })
  return 'The servers have begun, and go on if you close the page.'
}

export function BulkActions({ filter }: { filter: Query }): JSX.Element {
  return (
    <>
      {(['pause', 'resume', 'cancel', 'delete'] as const).map((op) => (
        <AskWithFreshData
          key={op}
          label={`${WORDS[op].verb} all`}
          type={filter.type ?? SOME_TYPE}
          prepare={() => questionFor(op, filter)}
        />
      ))}
    </>
  )
}

async function questionFor(op: BulkOp, filter: Query): Promise<Question> {
  const { verb, past, effect } = WORDS[op]
  const all = await count({ ...filter, op })
  if (all.matched === 0 && all.exact) throw new Failure('not_found', `No job that matches can be ${past}.`)
  const pauses = op === 'resume' ? await pausesAmong(filter) : []
  const choices = Object.fromEntries([
    ...pauses.map((pause) => [pause.id, `The ${jobsText(pause)} of the bulk pause ${pause.id}`] as const),
    ['', `All ${jobsText(all)}, whoever paused them`] as const,
  ])
  return {
    title: ({ undoes }) => `${verb} ${jobsText(pauses.find(({ id }) => id === undoes) ?? all)}?`,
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
        {pauses.length > 0 && <Choice name="undoes" label="Which" initial={pauses[0]!.id} choices={choices} />}
        <p>This covers all pages, and any job that comes to match meanwhile. {effect}</p>
      </>
    ),
    perform: ({ undoes }) => start({ ...filter, op, undoes }, filter),
  }
}

/** The latest bulk pauses that keep any of these jobs paused, newest first. */
async function pausesAmong(filter: Query): Promise<(Matched & { id: string })[]> {
  const { bulks } = await get<{ bulks: BulkView[] }>('bulk')
  const pauses = bulks.filter(({ op, changed }) => op === 'pause' && changed > 0).slice(0, PAUSES_OFFERED_MAX)
  const counts = pauses.map(async ({ id }) => ({ id, ...(await count({ ...filter, op: 'resume', undoes: id })) }))
  return (await Promise.all(counts)).filter(({ matched }) => matched > 0)
}

/** `filter` is that of the list to show afterwards. */
export function UndoPause({ id, type, filter }: { id: string; type?: string | null; filter?: Query }): JSX.Element {
  const request = { op: 'resume', undoes: id }
  const prepare = async (): Promise<Question> => ({
    title: `Resume ${jobsText(await count(request))}?`,
    submit: 'Resume them',
    children: (
      <p>
        Only jobs that this bulk pause has paused are resumed. Those that were paused before it, or that someone has
        paused again since, stay so. {WORDS.resume.effect}
      </p>
    ),
    perform: () => start(request, filter ?? {}),
  })
  return <AskWithFreshData label="Undo this pause" type={type ?? SOME_TYPE} prepare={prepare} />
}

export function BulkProgress({ id, filter }: { id: string; filter: Query }): JSX.Element {
  const path = `bulk/${encodeURIComponent(id)}`
  const stop = (): Promise<string> =>
    send('DELETE', path, {}).then(() => 'It is called off. Jobs that it has changed stay so.')
  return (
    <Loaded live={useLive<BulkView>(path, REFRESH_MS.quick / 2)}>
      {({ op, type, matched, changed, done, stopped }) => (
        <p class={`notice spaced ${done && !stopped ? 'good' : 'busy'}`}>
          {!done && <progress aria-label="Changed" max={matched || 1} value={changed} />} {counted(changed, 'job')}{' '}
          {WORDS[op].past}
          {stopped ? ', and then it was called off. ' : done ? '. ' : ' so far. '}
          {!done && !stopped && <Action label="Call off" type={type ?? SOME_TYPE} perform={stop} />}
          {done && op === 'pause' && <UndoPause id={id} type={type} filter={filter} />}
        </p>
      )}
    </Loaded>
  )
}
