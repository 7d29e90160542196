import { userDataOf } from '../kafka/wire/consumer-protocol'

// A member of a type's consumer group declares what it does by having these texts in its subscription's user data. Many
// clients cannot set that, so they count in the `client.id` too.

/** It holds an execution until its `not_before`. */
export const HOLDS_DECLARATION = 'duewheel-holds'
/** It keeps the type's `rate` and `concurrency`, together with the other members. */
export const LIMITS_DECLARATION = 'duewheel-limits'
/** It is a server, which takes executions for workers over HTTP. */
export const HTTP_DECLARATION = 'duewheel-http'

const ANY_DECLARATION = new RegExp(`-(${HOLDS_DECLARATION}|${LIMITS_DECLARATION})`, 'g')

export interface GroupMember {
  clientId: string
  metadata: Buffer
}

/** Null if it cannot be told just now: Kafka shows no subscriptions while a group rebalances. */
export function declares({ clientId, metadata }: GroupMember, declaration: string): boolean | null {
  if (clientId.includes(declaration)) return true
  return metadata.length === 0 ? null : userDataOf(metadata).includes(declaration)
}

export function withoutDeclarations(clientId: string): string {
  return clientId.replace(ANY_DECLARATION, '')
}
