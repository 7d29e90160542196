import type { Changes } from '../../model/definition'
import { invalidField, type Rejection } from '../../model/rejection'
import type { Environment } from '../environment'

/** Says whether a command names a topic that may not be written, or not be created. It asks Kafka once for each type. */
export class TopicCheck {
  private readonly hasTopicByType = new Map<string, boolean>()

  constructor(private readonly environment: Pick<Environment, 'log' | 'names' | 'allowsTarget'>) {}

  async whyUnusable({ type, target }: Changes): Promise<Rejection | null> {
    const { log, names, allowsTarget } = this.environment
    if (target && !allowsTarget(target.topic)) {
      const cause = names.isReserved(target.topic)
        ? "the namespace's or Kafka's own"
        : "not one that the servers' --allow-target names"
      return invalidField('target.topic', `${target.topic} is ${cause}`, 'forbidden_target')
    }
    if (target || !type || !log.hasRunTopic) return null
    if (!this.hasTopicByType.has(type)) this.hasTopicByType.set(type, await log.hasRunTopic(type))
    if (this.hasTopicByType.get(type)) return null
    const advice = `create it with "duewheel topics apply --type ${type}"`
    return invalidField('type', `has no topic ${names.run(type)}: ${advice}`, 'unknown_type')
  }
}
