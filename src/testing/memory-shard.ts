import { DAY_MS } from '../schedule/duration'
import { Core } from '../shard/core/core'
import type { Destination } from '../shard/core/dispatch'
import type { Effects, Input } from '../shard/core/tasks'
import { Forecast } from '../shard/forecast'
import { coreSettings, decideStep, readWantedPages } from '../shard/stepping'
import { readSnapshot } from '../shard/tables'
import { MemoryStore } from './memory-store'

const DESTINATION: Destination = { id: 'memory', retentionMs: 7 * DAY_MS }

/** The real core over a store in memory, with no Kafka: a step's effects go straight to its caller. */
export class MemoryShard {
  private readonly store = new MemoryStore()
  private readonly forecast = new Forecast(this.store)
  private readonly destinations = new Map<string, Destination>()
  private latest: Promise<unknown> = Promise.resolve()
  private core: Core | null = null

  constructor(
    private readonly retentionMs: number,
    private readonly now: () => number,
    private readonly onEffects: (effects: Effects) => void,
  ) {}

  /** Nothing happens by itself before this. */
  get nextDueAt(): number {
    return this.core?.nextDueAt ?? Infinity
  }

  /** Applies the inputs and all that is due, after whatever was asked for before. Resolves to the answers. */
  apply(inputs: readonly Input[]): Promise<Effects['answers']> {
    const applied = this.latest.then(() => this.settle(inputs))
    this.latest = applied.catch(() => undefined)
    return applied
  }

  private async settle(inputs: readonly Input[]): Promise<Effects['answers']> {
    const { store, destinations } = this
    const instant = { now: this.now(), uptimeMs: this.now() }
    const settings = coreSettings('test.0.', this.retentionMs)
    const core = (this.core ??= new Core(
      settings,
      destinations,
      { types: new Map(), redrives: [] },
      await readSnapshot(store),
      instant,
    ))
    // Time leaps here, which must not be taken for an outage.
    core.checkpoint.activeAt = instant.now
    const answers: Effects['answers'] = new Map()
    let rest = inputs
    do {
      core.advance(instant)
      await readWantedPages(core, store)
      const { effects, rows, deferred } = await decideStep(core, store, this.forecast, instant, rest)
      await store.batch().add(rows).write()
      for (const type of core.due.names.keys()) destinations.set(type, DESTINATION)
      for (const [requestId, outcome] of effects.answers) answers.set(requestId, outcome)
      this.onEffects(effects)
      rest = rest.filter((input) => deferred.has(input))
    } while (rest.length > 0 || core.nextDueAt <= instant.now)
    return answers
  }
}
