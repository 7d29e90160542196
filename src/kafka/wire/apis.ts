import {
  array,
  boolean,
  byTopic,
  bytes,
  int8,
  int16,
  int32,
  int64,
  nullableArray,
  nullableString,
  string,
  struct,
  type Wire,
} from './wire'
import { compactArray, compactString, tags, uuid } from './wire-flexible'

// The requests that duewheel makes, in versions that Kafka 2.8 to 4.x all support. The definitions in kafkajs are not
// used, because they throw at the first partition that has an error, and drop a static member's id.

export interface Api<Request, Response> {
  name: string
  key: number
  /** These versions have the same fields. The highest that the broker knows is used. */
  versions: { min: number; max: number }
  request: Wire<Request>
  response: Wire<Response>
}

function api<Request extends object, Response extends object>(
  [name, key, min, max = min]: [name: string, key: number, versionMin: number, versionMax?: number],
  request: { [Name in keyof Request]: Wire<Request[Name]> },
  response: { [Name in keyof Response]: Wire<Response[Name]> },
): Api<Request, Response> {
  return { name, key, versions: { min, max }, request: struct<Request>(request), response: struct<Response>(response) }
}

const throttleMs = int32
const errorCode = int16
const errorMessage = nullableString
const partition = int32
const partitionErrors = byTopic(struct({ partition, errorCode }))
const producer = { transactionalId: string, producerId: int64, producerEpoch: int16 }
const member = { groupId: string, generation: int32, memberId: string, instanceId: nullableString }

export const PRODUCE = api(
  ['Produce', 0, 5, 7],
  {
    transactionalId: nullableString,
    acks: int16,
    timeoutMs: int32,
    partitions: byTopic(struct({ partition, batch: bytes })),
  },
  {
    partitions: byTopic(struct({ partition, errorCode, baseOffset: int64, appendTime: int64, startOffset: int64 })),
    throttleMs,
  },
)

/** Avoids version 11, which followers serve too: a reader would never learn that its broker is no longer the leader. */
export const FETCH = api(
  ['Fetch', 1, 9, 10],
  {
    replicaId: int32,
    waitMs: int32,
    bytesMin: int32,
    bytesMax: int32,
    readCommitted: boolean,
    sessionId: int32,
    sessionEpoch: int32,
    partitions: byTopic(struct({ partition, leaderEpoch: int32, offset: int64, startOffset: int64, bytesMax: int32 })),
    forgotten: array(string),
  },
  {
    throttleMs,
    errorCode,
    sessionId: int32,
    partitions: byTopic(
      struct({
        partition,
        errorCode,
        highWatermark: int64,
        stableOffset: int64,
        startOffset: int64,
        aborted: array(struct({ producerId: int64, firstOffset: int64 })),
        batches: bytes,
      }),
    ),
  },
)

export const LIST_OFFSETS = api(
  ['ListOffsets', 2, 4, 5],
  {
    replicaId: int32,
    readCommitted: boolean,
    partitions: byTopic(struct({ partition, leaderEpoch: int32, timestamp: int64 })),
  },
  {
    throttleMs,
    partitions: byTopic(struct({ partition, errorCode, timestamp: int64, offset: int64, leaderEpoch: int32 })),
  },
)

export const METADATA = api(
  ['Metadata', 3, 4],
  { topics: nullableArray(string), autoCreate: boolean },
  {
    throttleMs,
    brokers: array(struct({ nodeId: int32, host: string, port: int32, rack: nullableString })),
    clusterId: nullableString,
    controllerId: int32,
    topics: array(
      struct({
        errorCode,
        topic: string,
        isInternal: boolean,
        partitions: array(
          struct({ errorCode, partition, leader: int32, replicas: array(int32), inSync: array(int32) }),
        ),
      }),
    ),
  },
)

/** A Metadata request for one topic's id, which only flexible versions return. The rest of the response is ignored. */
export const TOPIC_ID = api(
  ['Metadata', 3, 10],
  {
    headerTags: tags,
    topics: compactArray(struct({ id: uuid, topic: compactString, tags })),
    autoCreate: boolean,
    withClusterRights: boolean,
    withTopicRights: boolean,
    tags,
  },
  {
    headerTags: tags,
    throttleMs,
    brokers: compactArray(struct({ nodeId: int32, host: compactString, port: int32, rack: compactString, tags })),
    clusterId: compactString,
    controllerId: int32,
    topicCount: int8,
    errorCode,
    topic: compactString,
    id: uuid,
  },
)

/** Version 4 is the last in which a client can say how long its offsets are kept. */
export const OFFSET_COMMIT = api(
  ['OffsetCommit', 8, 3, 4],
  {
    groupId: string,
    generation: int32,
    memberId: string,
    retentionMs: int64,
    partitions: byTopic(struct({ partition, offset: int64, metadata: nullableString })),
  },
  { throttleMs, partitions: partitionErrors },
)

export const OFFSET_FETCH = api(
  ['OffsetFetch', 9, 5],
  { groupId: string, partitions: byTopic(struct({ partition })) },
  {
    throttleMs,
    partitions: byTopic(struct({ partition, offset: int64, leaderEpoch: int32, metadata: nullableString, errorCode })),
    errorCode,
  },
)

export const FIND_COORDINATOR = api(
  ['FindCoordinator', 10, 2],
  { key: string, isTransactionalId: boolean },
  { throttleMs, errorCode, errorMessage, nodeId: int32, host: string, port: int32 },
)

export const JOIN_GROUP = api(
  ['JoinGroup', 11, 5],
  {
    groupId: string,
    sessionTimeoutMs: int32,
    rebalanceTimeoutMs: int32,
    memberId: string,
    instanceId: nullableString,
    protocolType: string,
    protocols: array(struct({ name: string, metadata: bytes })),
  },
  {
    throttleMs,
    errorCode,
    generation: int32,
    protocol: string,
    leaderId: string,
    memberId: string,
    members: array(struct({ memberId: string, instanceId: nullableString, metadata: bytes })),
  },
)

export const HEARTBEAT = api(['Heartbeat', 12, 3], member, { throttleMs, errorCode })

export const LEAVE_GROUP = api(
  ['LeaveGroup', 13, 3],
  { groupId: string, members: array(struct({ memberId: string, instanceId: nullableString })) },
  {
    throttleMs,
    errorCode,
    members: array(struct({ memberId: nullableString, instanceId: nullableString, errorCode })),
  },
)

export const SYNC_GROUP = api(
  ['SyncGroup', 14, 3],
  { ...member, assignments: array(struct({ memberId: string, assignment: bytes })) },
  { throttleMs, errorCode, assignment: bytes },
)

export const DESCRIBE_GROUPS = api(
  ['DescribeGroups', 15, 2],
  { groupIds: array(string) },
  {
    throttleMs,
    groups: array(
      struct({
        errorCode,
        groupId: string,
        state: string,
        protocolType: string,
        protocol: string,
        members: array(
          struct({ memberId: string, clientId: string, host: string, metadata: bytes, assignment: bytes }),
        ),
      }),
    ),
  },
)

const consumerAssignment = struct({
  topics: compactArray(struct({ id: uuid, topic: compactString, partitions: compactArray(int32), tags })),
  tags,
})

/** For a group that has had a member with `group.protocol=consumer`. Brokers before Kafka 4 may lack it. */
export const CONSUMER_GROUP_DESCRIBE = api(
  ['ConsumerGroupDescribe', 69, 0],
  { headerTags: tags, groupIds: compactArray(compactString), withRights: boolean, tags },
  {
    headerTags: tags,
    throttleMs,
    groups: compactArray(
      struct({
        errorCode,
        errorMessage: compactString,
        groupId: compactString,
        state: compactString,
        epoch: int32,
        assignmentEpoch: int32,
        assignor: compactString,
        members: compactArray(
          struct({
            memberId: compactString,
            instanceId: compactString,
            rack: compactString,
            epoch: int32,
            clientId: compactString,
            host: compactString,
            topics: compactArray(compactString),
            topicPattern: compactString,
            assignment: consumerAssignment,
            targetAssignment: consumerAssignment,
            tags,
          }),
        ),
        rights: int32,
        tags,
      }),
    ),
  },
)

export const CREATE_TOPICS = api(
  ['CreateTopics', 19, 2, 4],
  {
    topics: array(
      struct({
        topic: string,
        partitionCount: int32,
        replicationFactor: int16,
        assignments: array(int32),
        configs: array(struct({ name: string, value: string })),
      }),
    ),
    timeoutMs: int32,
    validateOnly: boolean,
  },
  { throttleMs, topics: array(struct({ topic: string, errorCode, errorMessage })) },
)

export const DELETE_TOPICS = api(
  ['DeleteTopics', 20, 1, 3],
  { topics: array(string), timeoutMs: int32 },
  { throttleMs, topics: array(struct({ topic: string, errorCode })) },
)

export const INIT_PRODUCER_ID = api(
  ['InitProducerId', 22, 1],
  { transactionalId: nullableString, transactionTimeoutMs: int32 },
  { throttleMs, errorCode, producerId: int64, producerEpoch: int16 },
)

export const ADD_PARTITIONS_TO_TXN = api(
  ['AddPartitionsToTxn', 24, 1],
  { ...producer, partitions: byTopic(struct({ partition })) },
  { throttleMs, partitions: partitionErrors },
)

export const END_TXN = api(['EndTxn', 26, 1], { ...producer, commit: boolean }, { throttleMs, errorCode })

export const DESCRIBE_CONFIGS = api(
  ['DescribeConfigs', 32, 1, 2],
  { resources: array(struct({ type: int8, name: string, keys: array(string) })), withSynonyms: boolean },
  {
    throttleMs,
    resources: array(
      struct({
        errorCode,
        errorMessage,
        type: int8,
        name: string,
        configs: array(
          struct({
            name: string,
            value: nullableString,
            isReadOnly: boolean,
            source: int8,
            isSensitive: boolean,
            synonyms: array(struct({ name: string, value: nullableString, source: int8 })),
          }),
        ),
      }),
    ),
  },
)

export const CREATE_PARTITIONS = api(
  ['CreatePartitions', 37, 0, 1],
  {
    topics: array(struct({ topic: string, partitionCount: int32, assignments: nullableArray(int32) })),
    timeoutMs: int32,
    validateOnly: boolean,
  },
  { throttleMs, topics: array(struct({ topic: string, errorCode, errorMessage })) },
)

export const ALTER_CONFIGS = api(
  ['IncrementalAlterConfigs', 44, 0],
  {
    resources: array(
      struct({ type: int8, name: string, configs: array(struct({ name: string, operation: int8, value: string })) }),
    ),
    validateOnly: boolean,
  },
  { throttleMs, resources: array(struct({ errorCode, errorMessage, type: int8, name: string })) },
)
