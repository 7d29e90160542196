// A jobs topic that is deleted and created again starts at offset 0, so a shard's positions in it mean nothing. Offsets
// cannot show that once the new topic has outgrown them. Its id can, so the checkpoint has each id that the shard has met.
import type { Logger } from '../../support/logger'
import type { Checkpoint } from '../core/persist/checkpoint'

/** In the checkpoint's `generations`, followed by the id. */
const TOPIC_ID_PREFIX = 'jobs topic '
/** The names of a shard's positions in the jobs topic. */
const COMMAND_POSITION = /^(jobs|misplaced):/

/** An earlier id is not new, since a broker can report it for a moment longer. A broker that is too old reports null. */
export function isNewTopicId({ generations }: Pick<Checkpoint, 'generations'>, topicId: string | null): boolean {
  return topicId !== null && generations[TOPIC_ID_PREFIX + topicId] === undefined
}

/** Whether the checkpoint's positions are in a topic that has since been made anew. */
export function isOfEarlierTopic(checkpoint: Checkpoint, topicId: string | null): boolean {
  return isNewTopicId(checkpoint, topicId) && earlierIdCountOf(checkpoint) > 0
}

function earlierIdCountOf({ generations }: Checkpoint): number {
  return Object.keys(generations).filter((name) => name.startsWith(TOPIC_ID_PREFIX)).length
}

/** Records the jobs topic's id before a term. If the topic had another one before, the term reads it from its start. */
export function adoptTopicId(checkpoint: Checkpoint, topicId: string | null, shard: number, logger: Logger): void {
  if (!isNewTopicId(checkpoint, topicId)) return
  const { generations, positions } = checkpoint
  const earlierIdCount = earlierIdCountOf(checkpoint)
  generations[TOPIC_ID_PREFIX + topicId] = earlierIdCount
  if (earlierIdCount === 0) return
  for (const name of Object.keys(positions)) if (COMMAND_POSITION.test(name)) positions[name] = 0
  logger.error({ shard }, 'COMMANDS may have been lost: their topic has been made anew, and is now read from its start')
}
