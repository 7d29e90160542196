import type { InFlightRow } from './state'

export interface KeyLoad {
  count: number
  /** Of those, the attempts that no worker has reported on. */
  unheardCount: number
}

export interface InFlightAttempt extends InFlightRow {
  isHeard: boolean
}

const NO_LOAD: KeyLoad = { count: 0, unheardCount: 0 }

/** The attempts of paced types that have been dispatched and have not ended. They are all in memory. */
export class InFlight {
  private readonly attempts = new Map<number, InFlightAttempt>()
  private readonly byType = new Map<string, { count: number; loads: Map<string, KeyLoad> }>()
  private changes = new Map<number, InFlightRow | null>()

  get count(): number {
    return this.attempts.size
  }

  get(sequence: number): InFlightAttempt | undefined {
    return this.attempts.get(sequence)
  }

  countOf(type: string): number {
    return this.byType.get(type)?.count ?? 0
  }

  types(): Iterable<string> {
    return this.byType.keys()
  }

  keysOf(type: string): Iterable<string> {
    return this.byType.get(type)?.loads.keys() ?? []
  }

  loadOf(type: string, key: string): Readonly<KeyLoad> {
    return this.byType.get(type)?.loads.get(key) ?? NO_LOAD
  }

  add(row: InFlightRow): void {
    this.restore(row, false)
    this.changes.set(row.sequence, row)
  }

  restore({ sequence, type, key, dispatchedAt }: InFlightRow, isHeard: boolean): void {
    this.attempts.set(sequence, { sequence, type, key, dispatchedAt, isHeard })
    this.change(type, key, 1, isHeard ? 0 : 1)
  }

  markHeard(attempt: InFlightAttempt): void {
    attempt.isHeard = true
    this.change(attempt.type, attempt.key, 0, -1)
  }

  remove({ sequence, type, key, isHeard }: InFlightAttempt): void {
    this.attempts.delete(sequence)
    this.changes.set(sequence, null)
    this.change(type, key, -1, isHeard ? 0 : -1)
  }

  drainChanges(): Map<number, InFlightRow | null> {
    const { changes } = this
    this.changes = new Map()
    return changes
  }

  private change(type: string, key: string, count: number, unheardCount: number): void {
    const ofType = this.byType.get(type) ?? { count: 0, loads: new Map<string, KeyLoad>() }
    const load = ofType.loads.get(key) ?? { ...NO_LOAD }
    ofType.count += count
    load.count += count
    load.unheardCount += unheardCount
    if (load.count > 0) ofType.loads.set(key, load)
    else ofType.loads.delete(key)
    if (ofType.count > 0) this.byType.set(type, ofType)
    else this.byType.delete(type)
  }
}
