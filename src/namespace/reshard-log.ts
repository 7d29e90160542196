// Reshards on the config topic. Each step is a fact with a key of its own, `reshard/NUMBER/FACT-RANDOM`. Only the first
// record of each fact counts, so two servers that act at once cannot disagree, and compaction cannot change their order.
import { randomUUID } from 'node:crypto'
import { isObject, readChoice, readInteger } from '../model/field-readers'
import { LIMITS } from '../model/limits'
import type { Reshard, ReshardPhase, ReshardRequest } from '../model/reshard'

export interface ReshardFacts {
  request: ReshardRequest
  decision: 'go' | 'stop'
  /** See `Reshard.sealOffsets`. */
  cutover: number[]
  end: true
}

const KEY = /^reshard\/(\d{1,9})\/(request|decision|cutover|end)-/

const readCount = (value: unknown): number => readInteger('a count', value, 0, Number.MAX_SAFE_INTEGER)

const READERS: { [Fact in keyof ReshardFacts]: (value: unknown) => ReshardFacts[Fact] } = {
  request(value) {
    if (!isObject(value) || !isObject(value.runPartitions)) throw new Error('the value is not a request')
    const [from, to] = [
      readInteger('from', value.from, 1, LIMITS.shards),
      readInteger('to', value.to, 2, LIMITS.shards),
    ]
    const counts = Object.entries(value.runPartitions).map(([type, count]) => [type, readCount(count)] as const)
    return { from, to, createdAt: readCount(value.createdAt), runPartitions: Object.fromEntries(counts) }
  },
  decision: (value) => readChoice('the decision', value, ['go', 'stop']),
  cutover: (value) => [value].flat().map(readCount),
  end: () => true,
}

export function reshardRecord<Fact extends keyof ReshardFacts>(
  number: number,
  fact: Fact,
  value: ReshardFacts[Fact],
): { key: string; value: string } {
  return { key: `reshard/${number}/${fact}-${randomUUID().slice(0, 8)}`, value: JSON.stringify(value) }
}

/** Null for a key that is not about a reshard. */
export function reshardNumberOf(key: string): number | null {
  const [, number] = KEY.exec(key) ?? []
  return number === undefined ? null : Number(number)
}

export class ReshardLog {
  /** Oldest first. */
  all: readonly Reshard[] = []
  private readonly facts = new Map<number, Partial<ReshardFacts>>()

  get latest(): Reshard | null {
    return this.all.at(-1) ?? null
  }

  /** 0 until a reshard has cut over. */
  get shardCount(): number {
    return this.all.findLast(({ sealOffsets }) => sealOffsets)?.to ?? 0
  }

  /** A restore that begins again deletes what its first try has written. */
  apply(key: string, json: string | undefined): void {
    const [, digits, fact] = KEY.exec(key) ?? []
    if (fact === undefined) return
    const number = Number(digits)
    const value = json && READERS[fact as keyof ReshardFacts](JSON.parse(json))
    if (value) this.facts.set(number, { [fact]: value, ...this.facts.get(number) })
    else this.facts.delete(number)
    this.all = [...this.facts]
      .flatMap(([number, facts]) =>
        facts.request ? { ...facts.request, number, phase: phaseOf(facts), sealOffsets: facts.cutover ?? null } : [],
      )
      .sort((left, right) => left.number - right.number)
  }
}

function phaseOf({ decision, cutover, end }: Partial<ReshardFacts>): ReshardPhase {
  if (cutover) return end ? 'done' : 'pruning'
  if (decision === 'stop') return end ? 'called_off' : 'undoing'
  return decision === 'go' ? 'cutting_over' : 'copying'
}
