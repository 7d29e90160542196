import type { CONSUMER_GROUP_DESCRIBE, DESCRIBE_GROUPS } from './apis'
import { array, bytes, decode, encode, int16, int32, string, struct } from './wire'

// Kafka's standard consumer protocol, so that its tools can show our lag and other clients can share the group.

const SUBSCRIPTION = struct({ version: int16, topics: array(string), userData: bytes })
const ASSIGNMENT = struct({
  version: int16,
  topics: array(struct({ topic: string, partitions: array(int32) })),
  userData: bytes,
})
const NO_DATA = Buffer.alloc(0)

/** Includes the partition count so that the metadata changes when the topic grows, which triggers a rebalance. */
export function encodeSubscription(topics: string[], partitionCount: number, text: string): Buffer {
  const userData = Buffer.concat([encode(int32, partitionCount), Buffer.from(text)])
  return encode(SUBSCRIPTION, { version: 0, topics, userData })
}

export function userDataOf(subscription: Buffer): Buffer {
  return decode(SUBSCRIPTION, subscription).userData
}

export function subscribesTo(topic: string, subscription: Buffer): boolean {
  return subscription.length > 0 && decode(SUBSCRIPTION, subscription).topics.includes(topic)
}

/** Kafka's range assignor, for one topic. Returns an assignment for each subscription. */
export function assignRanges(topic: string, partitionCount: number, subscriptions: Buffer[]): Buffer[] {
  const subscribers = subscriptions.flatMap((subscription, member) => (subscribesTo(topic, subscription) ? member : []))
  const boundary = (place: number): number => Math.ceil((place * partitionCount) / subscribers.length)
  return subscriptions.map((_, member) => {
    const place = subscribers.indexOf(member)
    const length = place < 0 ? 0 : boundary(place + 1) - boundary(place)
    const partitions = Array.from({ length }, (_, offset) => boundary(place) + offset)
    return encode(ASSIGNMENT, { version: 0, topics: length > 0 ? [{ topic, partitions }] : [], userData: NO_DATA })
  })
}

export function assignedPartitions(topic: string, assignment: Buffer): number[] {
  const assigned = assignment.length === 0 ? [] : decode(ASSIGNMENT, assignment).topics
  return assigned.flatMap((entry) => (entry.topic === topic ? entry.partitions : []))
}

export type MemberDescription = ReturnType<typeof DESCRIBE_GROUPS.response.read>['groups'][number]['members'][number]
type ConsumerMember = ReturnType<typeof CONSUMER_GROUP_DESCRIBE.response.read>['groups'][number]['members'][number]

/** Describes a member as DescribeGroups would have. Its user data is lost, since Kafka does not show it. */
export function asClassicMember({ memberId, clientId, host, topics, assignment }: ConsumerMember): MemberDescription {
  // A member that subscribes by a pattern names its topics only in its assignment.
  const subscribed = [...topics, ...assignment.topics.map(({ topic }) => topic)]
  return {
    memberId,
    clientId,
    host,
    metadata: encode(SUBSCRIPTION, { version: 0, topics: subscribed, userData: NO_DATA }),
    assignment: encode(ASSIGNMENT, { version: 0, topics: assignment.topics, userData: NO_DATA }),
  }
}
