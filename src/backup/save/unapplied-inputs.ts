// Saves what lies beyond a moment's checkpoints. Shards that keep up leave little of that.
import { headerOf, type LogRecord } from '../../kafka/log-records'
import { LIMITS } from '../../model/limits'
import { ACTOR_HEADER, decodeCommand, TYPES_HEADER } from '../../protocol/commands'
import { isAvro, SCHEMA_ID_HEADER } from '../../protocol/encoding/framing'
import { shardOf } from '../../protocol/partition'
import { SERVER_HEADER } from '../../protocol/records'
import { avroAsJson, SENDER_HEADER } from '../../protocol/rejected-records'
import { isSignOfLife } from '../../shard/core/job/attempts/reports'
import { isLateCopy, readForwarded } from '../../shard/driver/forwarded-records'
import { reportInput } from '../../shard/driver/inputs'
import { presentToken } from '../../shard/driver/moved-tokens'
import { type Checkpoints, FIRST_UNAPPLIED, isCommandApplied } from '../applied'
import { ENTRY_BYTES, type EntrySink, type InputOffsets, type SavedCommand, type SavedReport } from '../entries'
import { BrokenChain, MomentPostponed } from '../errors'
import { PartitionTail } from '../partition-tail'
import type { Source } from './source'

type InputTopic = keyof typeof FIRST_UNAPPLIED

/** No others make a difference to a command. */
const COMMAND_HEADERS = ['traceparent', 'tracestate', SENDER_HEADER, SCHEMA_ID_HEADER, ACTOR_HEADER, TYPES_HEADER]
const HEADER_LENGTH_MAX = 1024
const RECORD_OVERHEAD_BYTES = 200

/**
 * A handler can send a command before it reports, and a command can name a calendar that has just been saved. So the
 * topics' ends are taken in this order: reports, commands, settings. A call that fails may have saved some inputs, which
 * the next call saves again.
 */
export async function saveUnappliedInputs(
  source: Source,
  checkpoints: Checkpoints,
  last: InputOffsets | null,
  save: EntrySink,
): Promise<InputOffsets> {
  const { log, names } = source
  const tailsOf = (kind: InputTopic, ends: number[]): PartitionTail[] =>
    ends.map((end, partition) => {
      const [saved, applied] = [last?.[kind][partition] ?? 0, FIRST_UNAPPLIED[kind](checkpoints, partition)]
      if (saved > end) throw new BrokenChain(`${names[kind]} has lost records`)
      if (applied > end) {
        throw new MomentPostponed(`${names[kind]} has lost records, and the servers have yet to notice`)
      }
      return new PartitionTail(log, { topic: names[kind], partition }, Math.max(saved, applied), end)
    })

  const inbox = tailsOf('inbox', await endsOf(source, 'inbox', checkpoints.length))
  const status = tailsOf('status', await endsOf(source, 'status'))
  const commandEnds = await endsOf(source, 'jobs')
  const jobs = tailsOf('jobs', await endsOf(source, 'jobs'))
  const configPartition = { topic: names.config, partition: 0 }
  const config = new PartitionTail(log, configPartition, last?.config ?? 0, await log.committedEnd(configPartition))

  await inEntries(
    inbox,
    ({ key, value }) => key && { key, value },
    (records) => save({ kind: 'messages', records }),
  )
  await inEntries(
    status.map((tail) => withPartition(tail)),
    (record) => savedReportOf(record, source, checkpoints),
    (records) => save({ kind: 'reports', records }),
  )
  const copiedOffsets = new Map<string, number>()
  await inEntries(
    [inTimestampOrder(jobs, commandEnds)],
    (record) => savedCommandOf(record, source, checkpoints, copiedOffsets),
    (records) => save({ kind: 'commands', records }),
  )
  await inEntries(
    [config],
    ({ offset, key, value }) => key && { offset, key: String(key), value },
    (records) => save({ kind: 'config', records }),
  )
  const offsetsOf = (tails: PartitionTail[]): number[] => tails.map(({ offset }) => offset)
  return { config: config.offset, inbox: offsetsOf(inbox), status: offsetsOf(status), jobs: offsetsOf(jobs) }
}

async function endsOf({ log, names }: Source, kind: InputTopic, partitionCount?: number): Promise<number[]> {
  const topic = names[kind]
  const length = partitionCount ?? (await log.partitionCount(topic))
  return Promise.all(Array.from({ length }, (_, partition) => log.committedEnd({ topic, partition })))
}

/** Converts records, leaves out those that give null, and saves the rest in lists of an entry's size. */
async function inEntries<Fetched extends LogRecord, Saved>(
  tails: AsyncIterable<Fetched>[],
  convert: (record: Fetched) => Saved | null | Promise<Saved | null>,
  save: (records: Saved[]) => Promise<void>,
): Promise<void> {
  let records: Saved[] = []
  // A converted record can keep its whole fetch in memory, so those that are left out count too.
  let bytes = 0
  for (const tail of tails) {
    for await (const record of tail) {
      const saved = await convert(record)
      if (saved) records.push(saved)
      bytes += (record.value?.length ?? 0) + RECORD_OVERHEAD_BYTES
      if (bytes < ENTRY_BYTES) continue
      if (records.length > 0) await save(records)
      ;[records, bytes] = [[], 0]
    }
  }
  if (records.length > 0) await save(records)
}

type PlacedRecord = LogRecord & { partition: number }

async function* withPartition(tail: PartitionTail): AsyncGenerator<PlacedRecord> {
  for await (const record of tail) yield { ...record, partition: tail.source.partition }
}

/**
 * Merges the partitions, as a shard does. Brokers are not asked for their ends at one instant, so `firstEnds` can have a
 * command and lack an earlier one. The tails end where a second round of questions said, which has all of those.
 */
async function* inTimestampOrder(tails: PartitionTail[], firstEnds: number[]): AsyncGenerator<PlacedRecord> {
  const heads = await Promise.all(tails.map((tail) => tail.peek()))
  for (let latest = -Infinity; ;) {
    let first: PlacedRecord | null = null
    let isNeeded = false
    for (const [partition, head] of heads.entries()) {
      if (!head) continue
      isNeeded ||= head.offset < (firstEnds[partition] ?? 0) || head.timestamp <= latest
      if (!first || head.timestamp < first.timestamp) first = { ...head, partition }
    }
    if (!first || !isNeeded) return
    latest = first.timestamp
    yield first
    tails[first.partition]!.skip()
    heads[first.partition] = await tails[first.partition]!.peek()
  }
}

/** Only an ending counts, since a restore takes back every attempt that has not ended. */
async function savedReportOf(
  record: PlacedRecord,
  source: Source,
  checkpoints: Checkpoints,
): Promise<SavedReport | null> {
  if (headerOf(record, SERVER_HEADER) !== undefined) return null
  await source.avro.prepare(record.value)
  const input = reportInput(record, source)
  if (typeof input === 'string' || isSignOfLife(input.report) || input.report.event === 'attempt.asked') return null
  const { jobId, report } = input
  const [{ namespaceId }, shardCount] = [source, checkpoints.length]
  const shard = shardOf(jobId, shardCount)
  const [prefix, present] = [
    `${namespaceId}.${shard}.`,
    presentToken(report.token, { namespaceId, shard, shardCount }, checkpoints[shard]!),
  ]
  const token = Number(present.slice(prefix.length))
  if (!present.startsWith(prefix) || !Number.isSafeInteger(token)) return null
  const json = JSON.stringify({ ...report, follow_ups: undefined })
  return {
    partition: record.partition,
    offset: record.offset,
    jobId,
    report: json,
    followUps: report.follow_ups ?? null,
    token,
  }
}

/** `copiedOffsets` has the last copy so far from each source. See shard/driver/forwarded-records.ts. */
async function savedCommandOf(
  record: PlacedRecord,
  { avro, namespaceId }: Source,
  checkpoints: Checkpoints,
  copiedOffsets: Map<string, number>,
): Promise<SavedCommand | null> {
  if (isCommandApplied(checkpoints, record)) return null
  const { partition, offset, key, value, timestamp, producerTimestamp } = record
  const origin = partition < checkpoints.length ? readForwarded(record, namespaceId) : null
  if (origin) {
    const { positions, forwarded } = checkpoints[partition]!
    const lastOffset = copiedOffsets.get(origin.source) ?? forwarded[origin.source] ?? -1
    if (isLateCopy(origin, positions) || origin.offset <= lastOffset) return null
    copiedOffsets.set(origin.source, origin.offset)
  }
  await avro.prepare(value)
  const headers = COMMAND_HEADERS.flatMap((name) => {
    const text = headerOf(record, name)
    return text === undefined ? [] : [[name, text.slice(0, HEADER_LENGTH_MAX)] as const]
  })
  // The registry may be lost with the cluster. One byte past a limit is enough for a command to be refused.
  const json = isAvro(value) && headerOf(record, SCHEMA_ID_HEADER) === undefined ? avroAsJson(value, avro) : value
  return {
    partition,
    offset,
    jobId: decodeCommand(record, avro).jobId,
    key: key && key.subarray(0, LIMITS.jobIdBytes + 1),
    value: json && json.subarray(0, LIMITS.commandBytes + 1),
    headers: Object.fromEntries(headers),
    sentAt: origin?.sentAt ?? producerTimestamp,
    committedAt: origin?.committedAt ?? timestamp,
  }
}
