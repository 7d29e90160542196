import { InvalidValue, quote } from '../support/invalid-value'

export const DEFAULT_NAMESPACE = 'duewheel'

/** The topics, groups and transactional ids of one namespace. */
export class Names {
  readonly jobs: string
  readonly status: string
  readonly dead: string
  readonly rejected: string
  readonly audit: string
  readonly control: string
  readonly state: string
  readonly config: string
  readonly permits: string
  readonly inbox: string
  readonly serverGroup: string
  /** It has no members. Its offset carries a note of the latest backup. */
  readonly backupGroup: string

  constructor(readonly namespace: string = DEFAULT_NAMESPACE) {
    if (!/^[a-z\d][\w.-]{0,99}$/i.test(namespace)) {
      throw new InvalidValue(
        `the namespace ${quote(namespace)} must be 1 to 100 of A-Z a-z 0-9 . _ -, starting with a letter or digit`,
      )
    }
    this.jobs = `${namespace}.jobs`
    this.status = `${namespace}.status`
    this.dead = `${namespace}.dead`
    this.rejected = `${namespace}.rejected`
    this.audit = `${namespace}.audit`
    this.control = `${namespace}.control`
    this.state = `${namespace}.state`
    this.config = `${namespace}.config`
    this.permits = `${namespace}.permits`
    this.inbox = `${namespace}.inbox`
    this.serverGroup = `${namespace}.servers`
    this.backupGroup = `${namespace}.backup`
  }

  run(type: string): string {
    return `${this.namespace}.run.${type}`
  }

  workerGroup(type: string): string {
    return `${this.namespace}.workers.${type}`
  }

  /** Whether a topic is this namespace's or Kafka's own. */
  isReserved(topic: string): boolean {
    return topic.startsWith(`${this.namespace}.`) || topic.startsWith('__')
  }

  transactionalId(shard: number | ''): string {
    return `${this.namespace}.shard.${shard}`
  }
}
