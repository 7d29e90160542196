import { DEFAULT_TYPE_CONFIG, viewOfTypeConfig } from '../../model/live-config'
import type { TypeView } from '../../model/overview'
import { type Live, useLive } from './live'

export type TypeSettingsView = Omit<TypeView, 'counts'>

/** These need no shard, so a type can be paused just when that matters most. */
export function useTypeSettings(): {
  live: Live<{ types: TypeSettingsView[] }>
  settingsOf: (type: string) => TypeSettingsView
} {
  const live = useLive<{ types: TypeSettingsView[] }>('types?counts=false')
  return {
    live,
    settingsOf: (type) =>
      live.data?.types.find((view) => view.type === type) ?? viewOfTypeConfig(type, DEFAULT_TYPE_CONFIG),
  }
}
