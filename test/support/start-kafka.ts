import { mkdtempSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { LocalKafka } from '../../src/local-kafka/local-kafka'

export default async () => {
  const directory = mkdtempSync(join(tmpdir(), 'duewheel-test-'))
  const properties = {
    'log.cleaner.backoff.ms': 200,
    'log.retention.check.interval.ms': 200,
    'log.initial.task.delay.ms': 200,
  }
  const kafka = await LocalKafka.start({ directory, properties })
  globalThis.testKafka = kafka
  Object.assign(process.env, { TEST_BROKERS: kafka.brokers, TEST_DIRECTORY: directory })
}
