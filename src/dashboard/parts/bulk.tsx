import type { JSX } from 'preact'
import { useContext } from 'preact/hooks'
import type { BulkOp, BulkView } from '../../model/bulk'
import type { BulkCount, Matched } from '../../model/live-config'
import { counted } from '../../support/plural'
import { SOME_TYPE } from '../state/access'
import { Failure, get, send } from '../state/api'
import { REFRESH_MS, useLive } from '../state/live'
import { go, type Query } from '../state/location'
import { Action, AskWithFreshData } from './actions'
import type { Question } from './dialog'
import { Choice, TypedValues } from './forms'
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

/** A bulk pause, and what undoing it would do. */
type CountedPause = BulkCount & { id: string }

const count = (request: Query): Promise<BulkCount> => send('POST', 'bulk', { ...request, dry_run: true })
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
    ...pauses.map(
      (pause) =>
        [
          pause.id,
          `Undo the bulk pause ${pause.id}: resumes ${jobsText(pause)}${pause.shared ? ` of its ${pause.matched + pause.shared}` : ''}`,
        ] as const,
    ),
    ['', `All ${jobsText(all)}, whoever paused them`] as const,
  ])
  return {
    title: ({ undoes }) => titleOf(op, pauses.find(({ id }) => id === undoes) ?? all),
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
        {all.shared && (
          <p class="notice warn">
            It also covers {counted(all.shared, 'job')} that another bulk pause has paused. Undoing only one of the two
            will not resume those.
          </p>
        )}
        <KeptByChosenUndo pauses={pauses} />
        <p>This covers all pages, and any job that comes to match meanwhile. {effect}</p>
      </>
    ),
    perform: ({ undoes }) => start({ ...filter, op, undoes }, filter),
  }
}

/** Only the undoing of a pause is offered although it changes no job's status. */
function titleOf(op: BulkOp, found: BulkCount): string {
  return found.matched === 0 && found.exact
    ? 'Undo this pause, and resume no job yet?'
    : `${WORDS[op].verb} ${jobsText(found)}?`
}

function KeptByChosenUndo({ pauses }: { pauses: CountedPause[] }): JSX.Element {
  const { undoes } = useContext(TypedValues)
  return <KeptPaused shared={pauses.find(({ id }) => id === undoes)?.shared} />
}

function KeptPaused({ shared }: Pick<BulkCount, 'shared'>): JSX.Element | null {
  if (!shared) return null
  return (
    <p class="notice warn">
      Another bulk pause keeps {counted(shared, 'job')} of this one paused, until that pause is undone too.
    </p>
  )
}

/** The latest bulk pauses that keep any of these jobs paused, newest first. */
async function pausesAmong(filter: Query): Promise<CountedPause[]> {
  const { bulks } = await get<{ bulks: BulkView[] }>('bulk')
  const pauses = bulks.filter(({ op }) => op === 'pause').slice(0, PAUSES_OFFERED_MAX)
  const counts = pauses.map(async ({ id }) => ({ id, ...(await count({ ...filter, op: 'resume', undoes: id })) }))
  return (await Promise.all(counts)).filter(({ matched, shared }) => matched > 0 || shared)
}

/** `filter` is that of the list to show afterwards. */
export function UndoPause({ id, type, filter }: { id: string; type?: string | null; filter?: Query }): JSX.Element {
  const request = { op: 'resume', undoes: id }
  const prepare = async (): Promise<Question> => {
    const found = await count(request)
    const resumesNone = found.matched === 0 && found.exact
    if (resumesNone && !found.shared) throw new Failure('not_found', 'This pause no longer keeps any job paused.')
    return {
      title: titleOf('resume', found),
      submit: resumesNone ? 'Undo it' : 'Resume them',
      children: (
        <>
          <KeptPaused shared={found.shared} />
          <p>
            Only jobs that this bulk pause has paused are resumed. Those that were paused before it, or that someone has
            paused again since, stay so. {WORDS.resume.effect}
          </p>
        </>
      ),
      perform: () => start(request, filter ?? {}),
    }
  }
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
