import type { Changes } from '../../model/definition'
import { invalidField, type Rejection } from '../../model/rejection'
import { forbiddenTarget } from '../../model/server-settings'
import type { Environment } from './environment'

/** Says whether a command names a topic that may not be written, or not be created. It asks Kafka once for each type. */
export class TopicCheck {
  private readonly hasTopicByType = new Map<string, boolean>()
  private hasCaughtUp = false

  constructor(private readonly environment: Pick<Environment, 'log' | 'names' | 'config' | 'allowsTarget'>) {}

  async whyUnusable({ type, target }: Changes): Promise<Rejection | null> {
    const { log, names } = this.environment
    if (target && !(await this.allowsTarget(target.topic))) {
      return forbiddenTarget(target.topic, names.isReserved(target.topic))
    }
    if (target || !type || !log.hasRunTopic) return null
    if (!this.hasTopicByType.has(type)) this.hasTopicByType.set(type, await log.hasRunTopic(type))
    if (this.hasTopicByType.get(type)) return null
    const advice = `create it with "duewheel topics apply --type ${type}"`
    return invalidField('type', `has no topic ${names.run(type)}: ${advice}`, 'unknown_type')
  }

  /** Another server may have started a moment ago, with a longer list. */
  private async allowsTarget(topic: string): Promise<boolean> {
    const { allowsTarget, config } = this.environment
    if (!allowsTarget(topic) && !this.hasCaughtUp) {
      await config.catchUp()
      this.hasCaughtUp = true
    }
    return allowsTarget(topic)
  }
}
