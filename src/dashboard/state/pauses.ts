// The pauses of types and of the namespace. A job's `next_run_at` takes no account of them.
import { createContext } from 'preact'
import { useContext } from 'preact/hooks'
import { isFinished } from '../../model/events'
import type { JobView } from '../../model/job-view'
import type { PauseScope } from '../../model/pause-scope'
import type { NamespaceView } from '../../model/overview'
import { useLive } from './live'
import type { TypeSettingsView } from './type-settings'

interface Pauses {
  isNamespacePaused: boolean
  pausedTypes: string[]
}

/** A page that shows jobs loads them once, with `usePauses`, for all of its rows. */
export const KnownPauses = createContext<Pauses>({ isNamespacePaused: false, pausedTypes: [] })

export function usePauses(): Pauses {
  const types = useLive<{ types: TypeSettingsView[] }>('types?counts=false').data?.types ?? []
  return {
    isNamespacePaused: useLive<NamespaceView>('namespace').data?.paused ?? false,
    pausedTypes: types.flatMap(({ type, paused }) => (paused ? type : [])),
  }
}

/** The wider pause that keeps the job's runs from starting, whether or not one is due. */
export function usePauseOver({ type, status, waiting_for: wait }: JobView): PauseScope | null {
  const { isNamespacePaused, pausedTypes } = useContext(KnownPauses)
  if (wait?.reason === 'pause') return wait.scope
  if (isFinished(status)) return null
  return pausedTypes.includes(type) ? 'type' : isNamespacePaused ? 'namespace' : null
}
