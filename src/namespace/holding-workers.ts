import { userDataOf } from '../kafka/wire/consumer-protocol'

/**
 * A worker declares that it holds an execution until its `not_before` by having this text in its subscription's user
 * data. Many clients cannot set that, so it counts in the `client.id` too.
 */
export const HOLDS_DECLARATION = 'duewheel-holds'

/** Null if it cannot be told just now: Kafka shows no subscriptions while a group rebalances. */
export function declaresHolding({ clientId, metadata }: { clientId: string; metadata: Buffer }): boolean | null {
  if (clientId.includes(HOLDS_DECLARATION)) return true
  return metadata.length === 0 ? null : userDataOf(metadata).includes(HOLDS_DECLARATION)
}
