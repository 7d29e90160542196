import type { Command, Option } from 'commander'
import { readKafkaConfig } from '../kafka/connection/config/read-config'
import { checkKafkaOptions, type KafkaOptions, parseBrokers } from '../kafka/connection/options'
import { DEFAULT_NAMESPACE, Names } from '../protocol/names'
import { joinRepeats, option } from './options'
import { UsageError } from './process'

export interface KafkaFlags {
  brokers?: string
  kafkaConfig?: string
  compression?: KafkaOptions['compression']
  schemaRegistry?: string
  namespace: string
}

function checkBrokers(text: string, previous: unknown): string {
  parseBrokers(text)
  return joinRepeats(text, previous)
}

/** With `otherDefault`, the flags have no namespace unless one is given. */
export function withKafkaOptions(command: Command, otherDefault?: string): Command {
  const description = `prefix of every topic and group${otherDefault ? ` (default: ${otherDefault})` : ''}`
  const namespace = option('--namespace <name>', description, (text) => new Names(text).namespace)
  return command
    .addOption(option('--brokers <host:port,...>', 'Kafka brokers', checkBrokers))
    .addOption(option('--kafka-config <file>', "a Kafka client's properties file, for brokers, TLS and SASL"))
    .addOption(otherDefault ? namespace : namespace.default(DEFAULT_NAMESPACE))
}

/** For a command that writes records. */
export function compressionOption(): Option {
  const description = "compress what is written to Kafka; overrides --kafka-config's compression.type"
  return option('--compression <codec>', description).choices(['none', 'gzip', 'zstd'])
}

/** A flag overrides the same setting in the `--kafka-config` file. */
export function kafkaOf({ brokers, kafkaConfig, compression, schemaRegistry }: KafkaFlags): KafkaOptions {
  const file = kafkaConfig === undefined ? { brokers: [] } : readKafkaConfig(kafkaConfig)
  const options: KafkaOptions = {
    ...file,
    ...(brokers && { brokers }),
    ...(compression && { compression }),
    ...(schemaRegistry && { schemaRegistry }),
  }
  if (options.brokers.length === 0) {
    throw new UsageError('--brokers is required, unless --kafka-config has bootstrap.servers')
  }
  checkKafkaOptions(options)
  return options
}
