import type { Channel } from '../connection/channel'
import type { Cluster } from '../connection/cluster'
import { KafkaError, succeeded } from '../errors'
import type { Peek, PeekedBatch } from '../log'
import type { FetchedSpan, LogRecord, TopicPartition } from '../log-records'
import { FETCH } from '../wire/apis'
import { BatchReader, committedBatches, isAbortMarker, spanOf, splitBatches, timestampOf } from '../wire/batch-decoder'
import { ATTRIBUTE } from '../wire/batch-layout'
import { fetchRequest } from './fetch-request'

// Single fetches from a partition that is not being followed. These functions do not retry.

type Outcome = ReturnType<typeof FETCH.response.read>['partitions'][number]

/** Null if a quota made the broker answer with nothing. */
function fetchOnce(
  cluster: Cluster,
  channel: Channel,
  target: TopicPartition,
  fetchOffset: number,
  readCommitted: boolean,
): Promise<Outcome | null> {
  return cluster.onLeader(target, async (leader) => {
    const request = { ...fetchRequest([{ ...target, fetchOffset }], 0), readCommitted }
    const { partitions } = succeeded(await channel.send(leader, FETCH, request), 'serve a fetch')
    return partitions.length === 0 ? null : succeeded(partitions[0], 'read')
  })
}

/** The timestamp of the first committed batch at or after the offset, or null if there is none. */
export async function findTimestamp(
  cluster: Cluster,
  channel: Channel,
  target: TopicPartition,
  offset: number,
): Promise<number | null> {
  const outcome = await fetchOnce(cluster, channel, target, offset, true)
  const [first] = outcome ? committedBatches(splitBatches(outcome.batches), outcome.aborted) : []
  return first ? timestampOf(first) : null
}

/** The committed records that one fetch from the offset gives, and the offset after them. */
export async function fetchCommitted(
  cluster: Cluster,
  channel: Channel,
  target: TopicPartition,
  offset: number,
): Promise<{ records: LogRecord[]; nextOffset: number }> {
  const { to, records } = await fetchSpan(cluster, channel, target, offset)
  if (to === offset) throw new KafkaError('OFFSET_NOT_AVAILABLE', `${target.topic} gave no records just now`)
  return { records: [...records()].filter((record) => record.offset >= offset), nextOffset: to }
}

/** One fetch of committed records, which stops at an open transaction. */
export async function fetchSpan(
  cluster: Cluster,
  channel: Channel,
  target: TopicPartition,
  from: number,
): Promise<FetchedSpan> {
  const outcome = await fetchOnce(cluster, channel, target, from, true)
  const batches = outcome ? splitBatches(outcome.batches) : []
  const committed = committedBatches(batches, outcome?.aborted ?? [])
  return spanOf(committed, from, batches.at(-1)?.nextOffset ?? from)
}

export async function peek(cluster: Cluster, channel: Channel, target: TopicPartition, offset: number): Promise<Peek> {
  const outcome = await fetchOnce(cluster, channel, target, offset, false)
  const batches = outcome ? splitBatches(outcome.batches) : []
  return {
    nextOffset: batches.at(-1)?.nextOffset ?? offset,
    batches: batches.map((batch): PeekedBatch => {
      const { producerId, attributes } = batch
      if (attributes & ATTRIBUTE.control) return { kind: isAbortMarker(batch) ? 'abort' : 'commit', producerId }
      return {
        kind: 'records',
        producerId: attributes & ATTRIBUTE.transactional ? producerId : null,
        *records() {
          for (const reader = new BatchReader(batch); reader.countLeft > 0;) {
            const record = reader.next()
            if (record.offset >= offset) yield record
          }
        },
      }
    }),
  }
}
