import type { Command } from 'commander'
import { readKafkaConfig } from '../kafka/connection/config/read-config'
import { checkKafkaOptions, type KafkaOptions, parseBrokers } from '../kafka/connection/options'
import { DEFAULT_NAMESPACE, Names } from '../protocol/names'
import { joinRepeats, option } from './options'
import { UsageError } from './process'

export interface KafkaFlags {
  brokers?: string
  kafkaConfig?: string
  schemaRegistry?: string
  namespace: string
}

function checkBrokers(text: string, previous: unknown): string {
  parseBrokers(text)
  return joinRepeats(text, previous)
}

export function withKafkaOptions(command: Command): Command {
  return command
    .addOption(option('--brokers <host:port,...>', 'Kafka brokers', checkBrokers))
    .addOption(option('--kafka-config <file>', "a Kafka client's properties file, for brokers, TLS and SASL"))
    .addOption(
      option('--namespace <name>', 'prefix of every topic and group', (text) => new Names(text).namespace).default(
        DEFAULT_NAMESPACE,
      ),
    )
}

/** A flag overrides the same setting in the `--kafka-config` file. */
export function kafkaOf({ brokers, kafkaConfig, schemaRegistry }: KafkaFlags): KafkaOptions {
  const file = kafkaConfig === undefined ? { brokers: [] } : readKafkaConfig(kafkaConfig)
  const options: KafkaOptions = { ...file, ...(brokers && { brokers }), ...(schemaRegistry && { schemaRegistry }) }
  if (options.brokers.length === 0) {
    throw new UsageError('--brokers is required, unless --kafka-config has bootstrap.servers')
  }
  checkKafkaOptions(options)
  return options
}
