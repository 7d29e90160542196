// What is done about a type that is mistyped, renamed or no longer used.
import type { JSX } from 'preact'
import { useContext } from 'preact/hooks'
import type { BulkView } from '../../model/bulk'
import { nearest } from '../../model/field-readers'
import type { WorkersView } from '../../model/overview'
import { counted } from '../../support/plural'
import { Failure, get, send } from '../state/api'
import { go, withQuery } from '../state/location'
import { AskWithFreshData } from './actions'
import type { Question } from './dialog'
import { Field, TypedValues } from './forms'

const PROGRESS_INTERVAL_MS = 250

/** Null if it has none. */
async function unfinishedJobsText(type: string): Promise<string | null> {
  const request = { op: 'cancel', type, dry_run: true }
  const { matched, exact } = await send<{ matched: number; exact: boolean }>('POST', 'bulk', request)
  return matched === 0 && exact ? null : `${exact ? '' : 'over '}${counted(matched, 'unfinished job')}`
}

export function MoveJobs({ type, others }: { type: string; others: string[] }): JSX.Element {
  const prepare = async (): Promise<Question> => {
    const jobs = await unfinishedJobsText(type)
    if (jobs === null) throw new Failure('not_found', `${type} has no unfinished jobs.`)
    return {
      title: `Move ${jobs} of ${type}?`,
      submit: 'Move them',
      children: (
        <>
          <Field name="to_type" label="To the type" initial={nearest(type, others)} isRequired />
          <WarningIfUnknown others={others} />
          <p>
            Each keeps its id, payload and time. Those that are due start on the other type's workers at once. A run
            that a worker of {type} has begun stays with {type}.
          </p>
        </>
      ),
      async perform({ to_type }) {
        const { id } = await send<{ id: string }>('POST', 'bulk', { op: 'move', type, to_type })
        go('type', { id: type, bulk: id })
        return 'The servers have begun, and go on if you close the page.'
      },
    }
  }
  return <AskWithFreshData label="Move jobs" type={type} prepare={prepare} />
}

function WarningIfUnknown({ others }: { others: string[] }): JSX.Element | null {
  const { to_type: type } = useContext(TypedValues)
  if (type === undefined || others.includes(type)) return null
  return <p class="notice warn">No other type is named {type} so far.</p>
}

export function RemoveType({ type }: { type: string }): JSX.Element {
  const prepare = async (): Promise<Question> => {
    // The server checks this too, but by then the jobs would have been cancelled.
    const { workers = [] } =
      (await get<{ types: WorkersView[] }>('workers')).types.find((view) => view.type === type) ?? {}
    if (workers.length > 0) {
      throw new Failure('conflict', `${type} has ${counted(workers.length, 'worker')}, which must be stopped first.`)
    }
    const jobs = await unfinishedJobsText(type)
    return {
      title: jobs ? `Cancel ${jobs}, and remove the type ${type}?` : `Remove the type ${type}?`,
      submit: jobs ? 'Cancel them and remove it' : 'Remove it',
      isDangerous: true,
      children: (
        <p>
          {jobs && 'To keep the jobs, close this and choose Move jobs. '}
          The type's topic, pause and limits are deleted. Its finished jobs stay until their retention ends.
        </p>
      ),
      async perform() {
        if (jobs) await cancelJobsOf(type)
        await send('DELETE', withQuery('types', { type }), {})
        go('types')
        return `The type ${type} is removed.`
      },
    }
  }
  return <AskWithFreshData label="Remove" type={type} prepare={prepare} />
}

async function cancelJobsOf(type: string): Promise<void> {
  const { id } = await send<{ id: string }>('POST', 'bulk', { op: 'cancel', type })
  while (!(await get<BulkView>(`bulk/${id}`)).done) {
    await new Promise((resolve) => setTimeout(resolve, PROGRESS_INTERVAL_MS))
  }
}
