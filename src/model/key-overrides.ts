import { DEFAULT_KEY_SETTINGS, hasDefaultKeySettings, type KeySettings } from './key-settings'
import { LIMITS } from './limits'
import { Rejection } from './rejection'

const CHANGES_KEPT = 1000

export interface TypedKey {
  type: string
  key: string
}

/** The keys that have settings of their own, and which of them have changed lately. */
export class KeyOverrides {
  /** How many changes there have been. */
  version = 0
  private readonly byType = new Map<string, Map<string, KeySettings>>()
  private readonly changes: TypedKey[] = []

  of(type: string, key: string): KeySettings {
    return this.byType.get(type)?.get(key) ?? DEFAULT_KEY_SETTINGS
  }

  settingsByKey(type: string): ReadonlyMap<string, KeySettings> {
    return this.byType.get(type) ?? new Map()
  }

  keysOf(type: string): string[] {
    return [...this.settingsByKey(type).keys()]
  }

  change(type: string, key: string, changes: Partial<KeySettings>): void {
    const settings = { ...this.of(type, key), ...changes }
    const keys = this.byType.get(type) ?? new Map<string, KeySettings>()
    if (hasDefaultKeySettings(settings)) keys.delete(key)
    else keys.set(key, settings)
    if (keys.size > 0) this.byType.set(type, keys)
    else this.byType.delete(type)
    this.version++
    if (this.changes.push({ type, key }) > CHANGES_KEPT) this.changes.shift()
  }

  /** Throws a Rejection if the changes would give one key too many settings of its own. */
  refuseExtraKey(type: string, key: string, changes: Partial<KeySettings>): void {
    if (this.byType.get(type)?.has(key) || hasDefaultKeySettings({ ...DEFAULT_KEY_SETTINGS, ...changes })) return
    const count = [...this.byType.values()].reduce((sum, { size }) => sum + size, 0)
    if (count < LIMITS.keyOverrides) return
    const advice = `reset some with "duewheel keys TYPE KEY --reset", or give all keys a limit with the type's per_key`
    throw new Rejection('too_many_keys', `${count} keys have settings of their own, which is the limit: ${advice}`)
  }

  /** Null if too many have changed to remember them all. */
  changedSince(version: number): TypedKey[] | null {
    const start = this.changes.length - (this.version - version)
    return start < 0 ? null : this.changes.slice(start)
  }
}
