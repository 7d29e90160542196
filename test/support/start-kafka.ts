import { mkdtempSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { LocalKafka } from '../../src/local-kafka/local-kafka'

export default async () => {
  const directory = mkdtempSync(join(tmpdir(), 'duewheel-test-'))
  const properties = {
    // Each of these passes visits every partition, and the tests make thousands.
    'log.cleaner.backoff.ms': 1000,
    'log.retention.check.interval.ms': 2000,
    'log.initial.task.delay.ms': 200,
    'group.min.session.timeout.ms': 1000,
  }
  const kafka = await LocalKafka.start({ directory, properties })
  globalThis.testKafka = kafka
  Object.assign(process.env, { TEST_BROKERS: kafka.brokers, TEST_DIRECTORY: directory })
}
