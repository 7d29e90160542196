import { readFileSync } from 'node:fs'
import { Client } from '../../src'
import { deploymentTest } from '../support/deployment'
import { TOPICS_BY_KIND, writeEveryRecord } from '../support/every-record'
import { uniqueName } from '../support/kafka-tools'
import { checkerOf } from '../support/schemas'

const readSchema = (file) => JSON.parse(readFileSync(require.resolve(`../../schemas/${file}`)))

deploymentTest(
  'what is written as JSON fits the JSON Schemas, which have the Avro schemas’ fields',
  async (deployment) => {
    await deployment.server()
    await writeEveryRecord(deployment)
    for (const [kind, topic] of Object.entries({ ...TOPICS_BY_KIND, command: 'jobs' })) {
      const schema = readSchema(`${kind}.schema.json`)
      const records = await deployment.tools.readJson(`${deployment.namespace}.${topic}`)
      expect([kind, records.length > 0, records.flatMap(checkerOf(schema))]).toEqual([kind, true, []])
      const avroFields = readSchema(`${kind}.avsc`).fields.map(({ name }) => name)
      expect(Object.keys(schema.properties).sort()).toEqual(avroFields.filter((name) => name !== 'reset').sort())
    }
  },
)

deploymentTest('a command in the caller’s transaction happens if and only if that commits', async (deployment) => {
  await deployment.server()
  const offline = new Client({ brokers: '127.0.0.1:1', namespace: deployment.namespace })
  expect(() => offline.record({ type: 'a', delay: 5 })).toThrow('has no unit')
  const transact = async (producer) => {
    for (const [outcome, command] of [
      ['abort', { jobId: 'aborted', type: 'a', delay: '1h' }],
      ['commit', { jobId: 'kept', type: 'a', delay: '1h' }],
      ['abort', { jobId: 'kept', op: 'cancel' }],
      ['commit', { jobId: 'kept', op: 'update', payload: 2, ifVersion: 1 }],
    ]) {
      const transaction = await producer.transaction()
      await transaction.send(offline.record(command))
      await transaction[outcome]()
    }
  }
  await deployment.tools.withKafkajs('producer', transact, { transactionalId: uniqueName() })
  expect(await deployment.client.get('aborted')).toBeNull()
  expect(await deployment.client.get('kept')).toMatchObject({ status: 'PENDING', version: 2, payload: 2 })
})

deploymentTest('update and cancel take conditions', async (deployment) => {
  await deployment.server()
  const { client } = deployment
  await client.schedule({ jobId: 'a', type: 'a', delay: '1h', timeout: '1s' })
  for (let count = 0; count < 2; count++) {
    await client.update('a', { timeout: null, delay: '2h', commandId: 'once' }, { wait: true })
  }
  await expect(client.cancel('a', { ifVersion: 1, wait: true })).rejects.toMatchObject({ code: 'conflict' })
  expect(await client.get('a')).toMatchObject({ version: 2, timeout: '15m', delay: '2h' })
})
