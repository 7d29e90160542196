import type { JSX } from 'preact'
import type { NamespaceView } from '../../model/overview'
import { send } from '../state/api'
import { useLive } from '../state/live'
import { Ask } from './actions'

/** For every page, since a paused namespace explains nearly all else that is seen there. */
export function PauseBanner(): JSX.Element | null {
  if (!useLive<NamespaceView>('namespace').data?.paused) return null
  return (
    <section class="pause-banner warn" aria-label="The namespace's pause">
      <p>
        <strong>The namespace is paused.</strong> No job starts, and commands are still taken.
      </p>
      <ResumeNamespace />
    </section>
  )
}

function ResumeNamespace(): JSX.Element {
  const perform = (): Promise<string> =>
    send('PATCH', 'namespace', { paused: false }).then(() => 'The namespace is resumed.')
  return (
    <Ask label="Resume the namespace" title="Resume the namespace?" submit="Resume it" perform={perform}>
      <p>Overdue runs start at once, for every type that has no pause of its own.</p>
    </Ask>
  )
}

export function PauseNamespace(): JSX.Element | null {
  const perform = (): Promise<string> =>
    send('PATCH', 'namespace', { paused: true }).then(() => 'No job starts until the namespace is resumed.')
  if (useLive<NamespaceView>('namespace').data?.paused) return null
  return (
    <Ask label="Pause the namespace" title="Pause every type?" submit="Pause it" isDangerous perform={perform}>
      <p>No job starts until someone resumes it. Attempts that are running go on, and commands are still taken.</p>
    </Ask>
  )
}
