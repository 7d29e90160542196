// What the flags of a starting server record in the namespace, so that all servers and clients agree on it.
import { invalidField, type Rejection } from './rejection'
import { parseDuration } from './time/duration'

export const DEFAULT_RETENTION = '7d'

/** Names that fit any of some patterns, in which `*` stands for any text and `?` for any character. */
export class AllowList {
  private readonly expressions: RegExp[]

  constructor(readonly patterns: readonly string[]) {
    this.expressions = patterns.map((pattern) => {
      const source = pattern.replace(/\W/g, (sign) => (sign === '*' ? '.*' : sign === '?' ? '.' : `\\${sign}`))
      return new RegExp(`^${source}$`)
    })
  }

  allows(name: string): boolean {
    return this.expressions.some((expression) => expression.test(name))
  }
}

export interface ServerSettings {
  /** False until a server has started that records its flags. Until then a client cannot know what will be allowed. */
  isRecorded: boolean
  allowTarget: AllowList
  allowFollowUps: AllowList
  retentionMs: number
}

export const DEFAULT_SERVER_SETTINGS: ServerSettings = {
  isRecorded: false,
  allowTarget: new AllowList([]),
  allowFollowUps: new AllowList([]),
  retentionMs: parseDuration(DEFAULT_RETENTION),
}

/**
 * A flag that is left out keeps what is recorded. Otherwise one server that is started without its flags would make
 * all of them forget finished jobs early, refuse messages, and fail runs that have follow-ups.
 */
export interface ServerSettingFlags {
  /** Patterns of the topics that delayed messages may be published to. An empty list allows none. */
  allowTarget?: string[]
  /** Patterns of the types whose workers may send follow-ups. An empty list allows none. */
  allowFollowUps?: string[]
  /** How long a finished job is kept. */
  retention?: string
}

export function forbiddenTarget(topic: string, isReserved: boolean): Rejection {
  const cause = isReserved ? "the namespace's or Kafka's own" : "not one that the servers' --allow-target names"
  return invalidField('target.topic', `${topic} is ${cause}`, 'forbidden_target')
}
