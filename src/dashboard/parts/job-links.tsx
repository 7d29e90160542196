import type { JSX } from 'preact'
import type { DependencyState } from '../../model/dependencies'
import type { JobView } from '../../model/job-view'
import { LIMITS } from '../../model/limits'
import { Badge, number, type Tone, toneOf } from './format'
import { linkTo } from '../state/location'

const STATES: Partial<Record<DependencyState, [text: string, tone: Tone]>> = {
  unknown: ['not heard of yet', 'plain'],
  missing: ['not there yet, or refused', 'warn'],
  never_created: ['never came, or refused', 'bad'],
  recurring: ['recurs, so never ends', 'bad'],
  forbidden: ['of a forbidden type', 'bad'],
  cancelled: ['cancelled', 'bad'],
}

export function hasLinks({ dependencies, parent, children, waiters }: JobView): boolean {
  return (dependencies ?? parent ?? children) !== null || waiters.length > 0
}

/** What the job waits for on the left, and what waits for it on the right. Each job in it leads to its own picture. */
export function JobLinks({ job }: { job: JobView }): JSX.Element {
  const { job_id, status, dependencies, parent, waiters, child_counts } = job
  const hasUpstream = Boolean(dependencies ?? child_counts)
  return (
    <div class="graph">
      {hasUpstream && (
        <ul aria-label="It waits for">
          {dependencies?.map(({ job_id: id, state }) => {
            const [text, tone] = STATES[state] ?? [state, toneOf(state)]
            return <Node key={id} id={id} note={<Badge text={text} tone={tone} />} />
          })}
          {child_counts && <Children job={job} />}
        </ul>
      )}
      <p class={`node current ${hasUpstream ? 'follows' : ''}`}>
        <span class="id">{job_id}</span> <Badge text={status} />
      </p>
      <ul aria-label="Waiting for it" class="follows">
        {parent !== null && <Node id={parent} note="its parent" />}
        {waiters.map((id) => (
          <Node key={id} id={id} />
        ))}
        <li>
          <a href={linkTo('jobs', { waits_for: job_id })}>
            {waiters.length >= LIMITS.waitersShown ? 'There are more: look for all' : 'Look for'} jobs that come after
            it
          </a>
        </li>
      </ul>
    </div>
  )
}

function Node({ id, note }: { id: string; note?: JSX.Element | string }): JSX.Element {
  return (
    <li class="node">
      <a class="id" href={linkTo('job', { id })}>
        {id}
      </a>{' '}
      <span class="faint">{note}</span>
    </li>
  )
}

function Children({ job }: { job: JobView }): JSX.Element {
  const { job_id, children, child_counts: counts } = job
  const { unfinished, succeeded, failed, cancelled } = counts!
  const ended = succeeded + failed + cancelled
  const isOpen = typeof children !== 'number'
  const states = Object.entries({ succeeded, failed, cancelled, unfinished }).filter(([, count]) => count > 0)
  return (
    <li class="node">
      <a href={linkTo('jobs', { parent: job_id })}>
        {isOpen
          ? `${number(ended)} children have ended, of an open number`
          : `${number(ended)} of ${number(children)} children have ended`}
      </a>
      {!isOpen && children > 0 && <progress aria-label="Children that have ended" max={children} value={ended} />}
      {states.map(([state, count]) => (
        <a
          href={linkTo('jobs', {
            parent: job_id,
            status: state === 'unfinished' ? 'pending,queued,running,paused' : state,
          })}
        >
          <Badge text={`${number(count)} ${state}`} tone={toneOf(state)} />
        </a>
      ))}
    </li>
  )
}
