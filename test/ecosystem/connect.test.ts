import { existsSync, mkdtempSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Type } from 'avsc'
import { PermanentError, waitForCallback } from '../../src'
import { TransactionalWriter } from '../../src/kafka/producer/transactional-writer'
import { avroEncoder } from '../../src/protocol/encoding/avro'
import { encodeJson } from '../../src/protocol/encoding/encoding'
import { encodeEvent } from '../../src/protocol/records'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'
import { startConnect, startPostgres, startRegistry } from './services'

const shipped = (path) => readFileSync(join(__dirname, '../..', path), 'utf8')
const started = Promise.all([
  startRegistry(),
  startPostgres(),
  startConnect(process.env.TEST_BROKERS, mkdtempSync(join(process.env.TEST_DIRECTORY, 'connect-'))),
])
afterAll(async () => Promise.all((await started).map((service) => service.stop())))

const REPORT = { event: 'attempt.failed', job_id: 'stranger' }
const ODD_REPORTS = [
  REPORT,
  { ...REPORT, at: 9e15, attempt: 1e12, extra: { a: 1 } },
  { ...REPORT, at: 'noon', attempt: 'first', progress: 'half', result: { a: 1 } },
  { ...REPORT, error: 'a zero \0 byte' },
  { job_id: 7 },
]

/** What workers might write, in the namespace's encoding and in neither. */
async function oddValues(encoding, registry, namespace) {
  const garbage = ['not JSON', '[]', '"text"', '', null, Buffer.from([0, 0, 9, 9, 9, 1]), Buffer.from([0xff, 0xfe])]
  if (encoding === 'json') return [...garbage, ...ODD_REPORTS.map((report) => JSON.stringify(report))]
  const values = []
  for (const [index, report] of ODD_REPORTS.entries()) {
    const schema = JSON.parse(
      JSON.stringify(Type.forValue(report).schema()).replace(
        /"type":"record"/g,
        (text, at) => `"name":"R${at}",${text}`,
      ),
    )
    const { id } = await registry.call('POST', `/subjects/${namespace}-${index}/versions`, {
      schema: JSON.stringify(schema),
    })
    values.push(Buffer.concat([Buffer.from([0, 0, 0, 0, id]), Type.forSchema(schema).toBuffer(report)]))
  }
  return [...garbage, JSON.stringify(REPORT), ...values]
}

for (const encoding of ['json', 'avro']) {
  deploymentTest(
    `the ${encoding} sinks fill the views and the file, whatever else is on the topics`,
    async (deployment) => {
      const [registry, postgres, connect] = await started
      const { namespace, client, tools } = deployment
      const server = await deployment.server('server', {
        schemaRegistry: encoding === 'avro' ? registry.url : undefined,
        allowFollowUps: ['mail'],
      })
      const status = { topic: `${namespace}.status`, partition: 0 }
      await tools.producer.send(
        status,
        (await oddValues(encoding, registry, namespace)).map((value) => ({ key: 'stranger', value })),
      )

      const writer = new TransactionalWriter(tools.cluster, namespace)
      await writer.fence()
      const id =
        encoding === 'avro' && (await registry.call('GET', `/subjects/${status.topic}-value/versions/latest`)).id
      const encode = id ? avroEncoder(JSON.parse(shipped('schemas/status-event.avsc')), id) : encodeJson
      const aborted = encodeEvent({ event: 'run.failed', job_id: 'aborted', type: 'mail', event_id: 'aborted' }, encode)
      // The last write is too large, so the others are left uncommitted, for the next fence to abort.
      const writes = [status, { topic: `${namespace}.dead`, partition: 0 }].map((target) => ({
        ...target,
        records: [aborted],
      }))
      await expect(
        writer.commit([...writes, { ...status, partition: 1, records: [{ key: 'a', value: 'x'.repeat(2e6) }] }]),
      ).rejects.toThrow()
      await new TransactionalWriter(tools.cluster, namespace).fence()

      await deployment.worker({
        mail({ jobId, attempt, log, followUp }) {
          // These make records with fields that the table has no column for.
          log('sending')
          if (jobId === 'fine') followUp({ op: 'cancel', jobId: 'nothing' })
          if (jobId === 'doomed') throw new PermanentError('a zero \0 byte')
          if (jobId === 'flaky' && attempt === 1) throw new Error('busy')
        },
        pay: async ({ callback, step }) => (
          await step('ask', () => 1),
          callback ? 'x'.repeat(20_000) : waitForCallback('1h')
        ),
      })
      const runAt = Date.now() - 60_000
      await client.scheduleMany(
        ['fine', 'also fine', 'flaky', 'doomed'].map((jobId) => ({
          jobId,
          type: 'mail',
          runAt,
          backoff: { initial: '1s' },
        })),
      )
      await client.schedule({ jobId: 'later', type: 'other', delay: '1h' })
      await client.schedule({ jobId: 'stale', type: 'other', runAt, expireAfter: '1s', after: ['later'] })
      await client.debounce({ jobId: 'gone', type: 'other', delay: '1h' })
      await client.delete('gone', { wait: true })
      await deployment.seen({ event: 'run.skipped' })
      await client.update('fine', { ifVersion: 9 })
      await tools.producer.send({ topic: `${namespace}.jobs`, partition: 0 }, [
        { key: 'zero\0', value: '{"command_id":"\\u0000"}' },
      ])
      const succeeded = await deployment.seen({ event: 'run.succeeded' }, 3)
      await Promise.all([deployment.seen({ event: 'run.failed' }), deployment.seen({ event: 'command.rejected' }, 3)])

      await client.schedule({ jobId: 'late', type: 'pay', runAt, alertAfter: '1s' })
      await Promise.all([deployment.seen({ event: 'run.overdue' }), deployment.seen({ code: 'callback' })])
      await http(server, 'POST', '/jobs/late/callback', { payload: 1 })
      await deployment.seen({ event: 'run.succeeded', jobId: 'late' })

      await postgres.psql('postgres', `create database ${namespace}`)
      await postgres.psql(namespace, shipped('docker/connect/reporting.sql').repeat(2))
      const file = deployment.dataDir('dead-letters')
      const place = encoding === 'avro' && {
        'value.converter.apicurio.registry.url': `${registry.origin}/apis/registry/v2`,
      }
      const checks = [
        await connect.sink(`status-${encoding}.json`, {
          ...place,
          topics: status.topic,
          'connection.url': `jdbc:postgresql://127.0.0.1:${postgres.port}/${namespace}`,
        }),
        await connect.sink(`dead-${encoding}.json`, { ...place, topics: `${namespace}.dead`, file }),
      ]
      const rows = (query) => postgres.rows(namespace, query)
      const eventIds = deployment.events.flatMap(({ eventId }) => eventId ?? []).sort()
      await until(async () => {
        for (const check of checks) await check()
        return (
          (await rows('select from duewheel_events')).length >= eventIds.length &&
          existsSync(file) &&
          readFileSync(file).length > 0
        )
      })

      expect((await rows('select event_id from duewheel_events')).map(({ event_id }) => event_id).sort()).toEqual(
        eventIds,
      )
      expect((await rows('select job_id, status from duewheel_latest_status order by 1')).map(Object.values)).toEqual([
        ['also fine', 'SUCCEEDED'],
        ['doomed', 'FAILED'],
        ['fine', 'SUCCEEDED'],
        ['flaky', 'SUCCEEDED'],
        ['gone', 'CANCELLED'],
        ['late', 'SUCCEEDED'],
        ['later', 'PENDING'],
        ['stale', 'CANCELLED'],
      ])
      const late = "from duewheel_events where job_id = 'late' and (actor is not null or result_dropped)"
      expect(await rows(`select event, actor, result_dropped ${late} order by at, kafka_offset`)).toEqual([
        { event: 'job.updated', actor: 'anonymous', result_dropped: null },
        { event: 'run.succeeded', actor: null, result_dropped: true },
      ])
      // After a reshard, its next event can be the first of a new partition.
      const moved = "('job.cancelled', 'later', 'moved', 'CANCELLED', now() at time zone 'UTC', 0)"
      await postgres.psql(
        namespace,
        `insert into duewheel_events (event, job_id, event_id, status, at, kafka_offset) values ${moved}`,
      )
      expect(await rows("select status from duewheel_latest_status where job_id = 'later'")).toEqual([
        { status: 'CANCELLED' },
      ])

      const ofMail = (view) => rows(`select * from ${view} where type = 'mail'`)
      expect(await ofMail('duewheel_success_rate')).toEqual([
        { type: 'mail', succeeded: 3, failed: 1, success_rate: 0.75 },
      ])
      const summaryOf = (values) => {
        const sorted = values.toSorted((a, b) => a - b)
        return [{ type: 'mail', runs: values.length, p50_ms: sorted[1], p99_ms: sorted.at(-1), max_ms: sorted.at(-1) }]
      }
      const queued = await deployment.seen({ event: 'run.queued', type: 'mail', attempt: 1 })
      expect(await ofMail('duewheel_lateness')).toEqual(summaryOf(queued.map(({ at }) => at - runAt)))
      expect(await ofMail('duewheel_duration')).toEqual(summaryOf(succeeded.map(({ durationMs }) => durationMs)))
      expect(readFileSync(file, 'utf8').trim().split('\n')).toEqual([expect.stringMatching(/doomed.*permanent_error/)])
    },
  )
}
