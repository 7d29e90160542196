import type { Execution } from '../model/events'

/** An execution that has been taken for a handler. */
export interface ClaimedExecution {
  /** Names the attempt within this process, which can meet one token twice. */
  id: number
  /** Where its reports go: the shard that dispatched it, or for a worker over HTTP its type's place among the types. */
  shard: number
  execution: Execution
  headers: Record<string, string> | null
}
