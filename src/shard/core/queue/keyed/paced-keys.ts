import type { WaitingFor } from '../../../../model/job-view'
import type { KeyOverrides, TypedKey } from '../../../../model/key-overrides'
import type { TypeConfig } from '../../../../model/live-config'
import type { RowPosition } from '../rows'
import type { AutoPacing } from './auto-pacing'
import type { InFlight } from './in-flight'
import { KeyCache } from './key-cache'
import { forgetEndedHolds, type Hold, holdOf, type KeyLimits, limitsOf, viewOfHold } from './key-limits'
import { PacedKey } from './paced-key'
import type { ReadyKeys } from './ready-keys'
import type { KeyRecord, QueueEntry } from './state'

export interface KeyChange extends TypedKey {
  /** Null deletes. */
  record: KeyRecord | null
  /** As the store has them. Null if it has no record of the key. */
  storedQueues: KeyRecord['queues'] | null
}

export interface QueueChange extends TypedKey {
  position: RowPosition
  /** Null deletes. */
  entry: QueueEntry | null
}

type Update = (key: PacedKey, limits: KeyLimits) => void

/**
 * The keys that one step works on. The rules never read a key: they only leave updates here. Once they are done, the
 * keys that are not in memory are read, and the updates are applied in their order.
 */
export class PacedKeys {
  private readonly cache: KeyCache
  private updates: (TypedKey & { update: Update | undefined })[] = []
  private readonly touched = new Set<PacedKey>()
  private queueChanges = new Map<number, QueueChange>()
  /** Those that the last step worked on. Their queues may need more rows. */
  lastTouched: PacedKey[] = []

  constructor(
    private readonly lines: ReadyKeys,
    private readonly inFlight: InFlight,
    private readonly settings: {
      typeConfigOf: (type: string) => TypeConfig | undefined
      overrides: KeyOverrides
      autoPacing: AutoPacing
    },
    cachedRowsMax: () => number,
  ) {
    this.cache = new KeyCache(cachedRowsMax)
  }

  get hasUpdates(): boolean {
    return this.updates.length > 0
  }

  private get now(): number {
    return this.lines.timetable.now
  }

  /** Undefined unless the key is in memory. */
  get(type: string, key: string): PacedKey | undefined {
    return this.cache.get(type, key)
  }

  load({ type, key }: TypedKey, record: KeyRecord | null): void {
    if (record) this.settings.autoPacing.noteStoredKey({ type, key }, record)
    this.cache.put(new PacedKey(type, key, record))
  }

  limitsOf(type: string, key: string): KeyLimits {
    return limitsOf(this.settings.typeConfigOf(type), key, this.settings.overrides.of(type, key))
  }

  holdOf(key: PacedKey, limits = this.limitsOf(key.type, key.name)): Hold | null {
    return holdOf(key, limits, this.inFlight.loadOf(key.type, key.name), this.now)
  }

  /** What a due run of the key waits for. */
  waitOf(key: PacedKey): WaitingFor {
    const hold = this.holdOf(key)
    return hold ? { reason: 'key', key: key.name, ...viewOfHold(key, hold) } : { reason: 'turn' }
  }

  /** With no update, the key is only looked at, in case it should be in another line. */
  update(type: string, key: string, update?: Update): void {
    this.updates.push({ type, key, update })
  }

  /** The keys that must be loaded before `applyUpdates`. */
  unloaded(): TypedKey[] {
    const wanted = new Map<string, TypedKey>()
    for (const name of this.updates) if (!this.get(name.type, name.key)) wanted.set(`${name.type} ${name.key}`, name)
    return [...wanted.values()]
  }

  applyUpdates(): void {
    for (const { type, key: name, update } of this.updates) {
      const key = this.get(type, name)!
      this.touch(key)
      update?.(key, this.limitsOf(type, name))
    }
    this.updates = []
    this.placeTouched()
  }

  /** The key may change in this step. */
  touch(key: PacedKey): void {
    if (this.touched.has(key)) return
    this.touched.add(key)
    forgetEndedHolds(key, this.limitsOf(key.type, key.name), this.now)
  }

  addRun(key: PacedKey, entry: QueueEntry): void {
    const { position } = entry
    key.add(entry)
    this.queueChanges.set(position.sequence, { type: key.type, key: key.name, position, entry })
  }

  /** A run that joins and leaves its queue in one step is never written there. */
  removeRun(key: PacedKey, position: RowPosition): void {
    key.remove(position)
    if (this.queueChanges.delete(position.sequence)) return
    this.queueChanges.set(position.sequence, { type: key.type, key: key.name, position, entry: null })
  }

  /** Ends the step, and returns what must be stored. */
  drainChanges(): { keys: KeyChange[]; queues: QueueChange[] } {
    this.placeTouched()
    const keys: KeyChange[] = []
    this.lastTouched = []
    for (const key of this.touched) {
      const { storedQueues } = key
      // Whatever a key with no runs must remember comes with a turn, at which it is looked at again.
      const record = key.queues.size > 0 || key.record.turns.length > 0 ? key.toRecord() : null
      if (key.isChanged && (record ?? storedQueues)) keys.push({ type: key.type, key: key.name, record, storedQueues })
      key.storedQueues = record?.queues ?? null
      key.isChanged = false
      for (const queue of key.queues.values()) queue.adaptFront()
      if (record) this.cache.put(key)
      else this.cache.delete(key)
      if (record) this.lastTouched.push(key)
    }
    if (this.touched.size > 0) this.cache.trim()
    this.touched.clear()
    const queues = [...this.queueChanges.values()]
    this.queueChanges = new Map()
    return { keys, queues }
  }

  private placeTouched(): void {
    for (const key of this.touched) {
      const limits = this.limitsOf(key.type, key.name)
      this.lines.place(key, limits, this.holdOf(key, limits))
    }
  }
}
