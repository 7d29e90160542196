import type { KeyOverrides } from '../../../../model/key-overrides'
import type { TypeConfig } from '../../../../model/live-config'
import type { InFlight } from './in-flight'
import type { PacedKeys } from './paced-keys'
import type { ReadyKeys } from './ready-keys'

/** What has been acted on. */
interface KnownSettings {
  types: ReadonlyMap<string, TypeConfig>
  overridesVersion: number
}

/**
 * Has held keys looked at again when the settings that may hold them change. Settings can change while a shard has no
 * owner, so a new owner looks at all held keys once.
 */
export class SettingsWatch {
  private known: KnownSettings | null
  /** How many steps must begin before the last change is sure to have been committed. */
  private stepsUntilStored = 0

  constructor(
    private readonly lines: ReadyKeys,
    private readonly keys: PacedKeys,
    private readonly inFlight: InFlight,
    private readonly overrides: KeyOverrides,
    predecessor?: SettingsWatch,
  ) {
    this.known = predecessor?.stepsUntilStored === 0 ? predecessor.known : null
  }

  get isBehind(): boolean {
    return this.known?.overridesVersion !== this.overrides.version
  }

  /** Call it between steps. */
  poll(types: ReadonlyMap<string, TypeConfig>): void {
    const { known, overrides } = this
    this.known = { types, overridesVersion: overrides.version }
    const changedKeys = known && overrides.changedSince(known.overridesVersion)
    const hasChanged = (type: string): boolean => {
      const isChanged = !changedKeys || known.types.get(type) !== types.get(type)
      if (isChanged) this.stepsUntilStored = 2
      return isChanged
    }
    this.lines.wake((line, type) => (line === 'held' || line === 'stuck') && hasChanged(type))
    for (const type of this.inFlight.types()) {
      if (hasChanged(type)) for (const key of this.inFlight.keysOf(type)) this.keys.update(type, key)
    }
    for (const { type, key } of changedKeys ?? []) {
      this.keys.update(type, key)
      this.stepsUntilStored = 2
    }
  }

  noteStep(): void {
    this.stepsUntilStored = Math.max(this.stepsUntilStored - 1, 0)
  }
}
