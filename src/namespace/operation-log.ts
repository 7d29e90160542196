// Bulk operations and redrives on the config topic. Each is a request, gets a result once every shard has done it, and
// is removed some time after that: see server/operation-keeper.ts.
import { isObject, readInteger } from '../model/field-readers'

export interface Operation {
  id: string
  /** The request's offset in the config topic. */
  offset: number
}

export interface OperationResult {
  /** The jobs that were changed, or the runs that were retried. */
  count: number
  finishedAt: number
}

/** The operations of one kind. */
export class OperationLog<Request extends Operation> {
  /** By id, oldest first. */
  readonly requests = new Map<string, Request>()
  /** By id, in the order in which they finished. */
  readonly results = new Map<string, OperationResult>()
  private readonly stops = new Set<string>()
  private cachedUnfinished: Request[] | null = null

  constructor(
    private readonly kind: 'bulk' | 'redrive',
    private readonly readRequest: (json: string, operation: Operation) => Request,
  ) {}

  get pluralName(): string {
    return this.kind === 'bulk' ? 'bulk operations' : 'redrives'
  }

  /** Oldest first. */
  get unfinished(): readonly Request[] {
    return (this.cachedUnfinished ??= [...this.requests.values()].filter(({ id }) => !this.results.has(id)))
  }

  /** Ids whose request is gone, because a stop or a result was written just as the operation was removed. */
  get orphanIds(): string[] {
    return [...new Set([...this.results.keys(), ...this.stops])].filter((id) => !this.requests.has(id))
  }

  requestKey(id: string): string {
    return `${this.kind}/${id}`
  }

  stopKey(id: string): string {
    return `${this.kind}/${id}/stop`
  }

  resultKey(id: string): string {
    return `result/${this.kind}/${id}`
  }

  /** The keys that the topic has for an operation. */
  keysOf(id: string): string[] {
    return [
      ...(this.requests.has(id) ? [this.requestKey(id)] : []),
      ...(this.stops.has(id) ? [this.stopKey(id)] : []),
      ...(this.results.has(id) ? [this.resultKey(id)] : []),
    ]
  }

  applyRequest(id: string, json: string | undefined, offset: number): void {
    this.cachedUnfinished = null
    // Two servers can write one request at once. Shards need the requests in the order of their offsets.
    this.requests.delete(id)
    if (json !== undefined) this.requests.set(id, this.readRequest(json, { id, offset }))
  }

  applyStop(id: string, json: string | undefined): void {
    if (json === undefined) this.stops.delete(id)
    else this.stops.add(id)
    const request = this.requests.get(id)
    if (request && json !== undefined) Object.assign(request, { isStopped: true })
  }

  applyResult(id: string, json: string | undefined): void {
    this.cachedUnfinished = null
    if (json === undefined) this.results.delete(id)
    else this.results.set(id, readResult(json))
  }
}

function readResult(json: string): OperationResult {
  const value: unknown = JSON.parse(json)
  if (!isObject(value)) throw new Error('the value is not an object')
  const read = (name: string): number => readInteger(name, value[name], 0, Number.MAX_SAFE_INTEGER)
  return { count: read('count'), finishedAt: read('finishedAt') }
}
