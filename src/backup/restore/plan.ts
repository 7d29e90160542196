import { addTo, type Counts, noCounts } from '../../model/stats'
import type { Checkpoint } from '../../shard/core/persist/checkpoint'
import { CHECKPOINT_KEY } from '../../shard/format/keys'
import { firstCheckpoint } from '../../shard/format/tables'
import { CHECKPOINT, COUNTS } from '../../shard/format/values'
import { unsealed } from '../applied'
import type { ConfigRecord, Entry, EntrySource, Moment, Row } from '../entries'
import { DamagedBackup } from '../errors'

/** One moment of a backup, and the little of it that a restore needs in memory. */
export interface Plan {
  moment: Moment
  /** Of the chain's base. Reshards can have added more since. */
  firstShardCount: number
  /** By shard. */
  checkpoints: Checkpoint[]
  /** By shard. */
  countRows: Row[][]
  /** What compaction would leave, in the order of the log. */
  config: ConfigRecord[]
}

/** Finds the latest moment up to a time, and checks the files up to there. Null if there is none. */
export async function planRestore(entries: EntrySource, time: number): Promise<Plan | null> {
  const summaries: Map<string, Row>[] = []
  const config = new Map<string, ConfigRecord>()
  const apply = (entry: Entry): void => {
    if (entry.kind === 'summary') {
      for (const row of entry.rows) (summaries[entry.shard] ??= new Map()).set(String(row.key), row)
    }
    for (const record of entry.kind === 'config' ? entry.records : []) {
      config.delete(record.key)
      if (record.value) config.set(record.key, record)
    }
  }

  let moment: Moment | null = null
  let firstShardCount = 0
  try {
    const sinceMoment: Entry[] = []
    for await (const entry of entries(['summary', 'config', 'moment'])) {
      if (entry.kind !== 'moment') sinceMoment.push(entry)
      else if (entry.at > time) break
      else {
        moment = entry
        firstShardCount ||= entry.state.length
        sinceMoment.splice(0).forEach(apply)
        // Damage beyond the very moment that is wanted does not matter.
        if (entry.at === time) break
      }
    }
  } catch (error) {
    if (!(error instanceof DamagedBackup) || !moment) throw error
    throw new DamagedBackup(
      `${error.message}; the last moment before that is --at ${new Date(moment.at).toISOString()}`,
    )
  }
  if (!moment) return null

  const rowsByShard = moment.state.map((_, shard) => summaries[shard] ?? new Map<string, Row>())
  const { namespaceId } = moment
  const checkpointIn = (rows: Map<string, Row>, shard: number): Checkpoint => {
    const value = rows.get(CHECKPOINT_KEY)?.value
    return value
      ? unsealed(CHECKPOINT.decode(CHECKPOINT_KEY, value), namespaceId, shard, rowsByShard.length)
      : firstCheckpoint()
  }
  return {
    moment,
    firstShardCount,
    checkpoints: rowsByShard.map(checkpointIn),
    countRows: rowsByShard.map((rows) =>
      [...rows].flatMap(([key, row]) => (key !== CHECKPOINT_KEY && row.value ? row : [])),
    ),
    config: [...config.values()],
  }
}

export function countsOf({ countRows }: Plan): Counts {
  return countRows
    .flat()
    .reduce((sum, { key, value }) => addTo(sum, COUNTS.decode(String(key), value!).counts), noCounts())
}

/** The entries of these kinds that make up the plan's moment. */
export async function* entriesUpTo(
  { moment }: Plan,
  entries: EntrySource,
  kinds: Entry['kind'][],
): AsyncGenerator<Entry> {
  for await (const entry of entries([...kinds, 'moment'])) {
    if (entry.kind !== 'moment') yield entry
    else if (entry.at === moment.at) return
  }
  throw new DamagedBackup('the backup has changed while it was being read')
}
