import type { TopicPartition } from '../../kafka/log-records'
import type { Environment } from './environment'

/**
 * Throws if another server has taken the shard over. A new owner first writes to the changelog, so records after ours
 * show that. Resolves to the offset up to which the changelog is known to be ours.
 */
export async function confirmOwnership(
  { log }: Environment,
  changelog: TopicPartition,
  ownEnd: number,
): Promise<number> {
  // Our own commit has one marker as a rule. Kafka writes another if the coordinator moves meanwhile.
  for (const end = await log.end(changelog); end > ownEnd + 1;) {
    const { batches, nextOffset } = await log.peek(changelog, ownEnd)
    if (batches.some(({ kind }) => kind === 'records')) throw new Error('another server has taken the shard over')
    if (nextOffset <= ownEnd + 1) throw new Error('the end of the changelog could not be read')
    ownEnd = nextOffset - 1
  }
  return ownEnd
}
