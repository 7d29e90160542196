import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api'
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node'
import { shardOf } from '../../src/protocol/partition'
import { Deployment, http } from '../support/deployment'
import { until } from '../support/until'

const IDS = ['a', 'job-1', 'order-42', 'b', 'c', 'd']
const PARENT_ID = '00f067aa0ba902b7'
const exporter = new InMemorySpanExporter()
const deployment = new Deployment()
const { client } = deployment
let server

const traceIdOf = (number) => String(number).padStart(32, 'a')
const headersOf = (number) => ({ traceparent: `00-${traceIdOf(number)}-${PARENT_ID}-01`, tracestate: 'vendor=1' })
const spansOf = (jobId, count) =>
  until(() => {
    const spans = exporter.getFinishedSpans().filter(({ attributes }) => attributes['duewheel.job_id'] === jobId)
    return spans.length >= count && spans
  })
const traceIdsOf = async (jobId, count) => (await spansOf(jobId, count)).map((span) => span.spanContext().traceId)
const twice = { type: 'flaky', backoff: { initial: '1ms' } }

beforeAll(async () => {
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register()
  server = await deployment.server('first')
  const second = await deployment.server('second')
  await until(() => deployment.logger.entries.filter(({ owned }) => owned?.length === 2).length >= 2)
  await Promise.all([server.ready(), second.ready()])
  await deployment.worker({
    async flaky({ attempt }) {
      await new Promise(setImmediate)
      if (attempt === 1) return new RangeError('not yet')
      return trace.getActiveSpan().spanContext().spanId
    },
  })
})
afterAll(() => deployment.close())

test('a Kafka command’s context is the parent of every attempt, even from the wrong partition', async () => {
  const headers = Object.entries(headersOf(1)).map(([name, value]) => ({ name, value }))
  const target = { topic: `${deployment.namespace}.jobs`, partition: (shardOf('kafka', 4) + 1) % 4 }
  await deployment.tools.producer.send(target, [{ key: 'kafka', value: JSON.stringify(twice), headers }])
  const spans = await spansOf('kafka', 2)
  const shared = {
    name: 'process flaky',
    kind: SpanKind.CONSUMER,
    parentSpanContext: { traceId: traceIdOf(1), spanId: PARENT_ID },
  }
  expect(spans).toMatchObject([
    { ...shared, attributes: { 'duewheel.attempt': 1 }, status: { code: SpanStatusCode.ERROR, message: 'not yet' } },
    { ...shared, attributes: { 'duewheel.attempt': 2 }, status: { code: SpanStatusCode.UNSET } },
  ])
  expect(spans.map(({ attributes }) => attributes['error.type'])).toEqual(['RangeError', undefined])
  expect(spans[1].attributes).toMatchObject({
    'messaging.system': 'duewheel',
    'messaging.operation.name': 'process',
    'messaging.operation.type': 'process',
    'messaging.destination.name': 'flaky',
    'messaging.message.id': expect.stringMatching(/^kafka@\d+$/),
  })
  expect(spans[1].spanContext().traceState.get('vendor')).toBe('1')
  expect(await client.result('kafka')).toBe(spans[1].spanContext().spanId)
})

test('so is an HTTP request’s, whichever server has the job', async () => {
  for (const id of IDS) await http(server, 'PUT', `/jobs/${id}`, twice, { headers: headersOf(2) })
  await http(
    server,
    'POST',
    '/batch',
    IDS.map((id) => ({ job_id: `batch-${id}`, ...twice })),
    { headers: headersOf(3) },
  )
  for (const id of IDS) {
    expect([await traceIdsOf(id, 2), await traceIdsOf(`batch-${id}`, 2)]).toEqual(
      [2, 3].map((number) => Array(2).fill(traceIdOf(number))),
    )
  }
})

test('the library sends the span that it is called in', async () => {
  const { traceId } = await trace.getTracer('test').startActiveSpan('checkout', async (span) => {
    await client.schedule({ jobId: 'library', ...twice })
    expect(client.record(twice).messages[0].headers.traceparent).toContain(span.spanContext().spanId)
    return span.spanContext()
  })
  expect(await traceIdsOf('library', 2)).toEqual([traceId, traceId])
})

test('a context is no part of a definition, and a trigger or a retry brings its own', async () => {
  const job = { type: 'flaky', cron: '0 0 29 2 *', max_attempts: 1 }
  await http(server, 'PUT', '/jobs/rare', job, { headers: headersOf(4) })
  expect((await http(server, 'PUT', '/jobs/rare', job, { headers: headersOf(5) })).json).toMatchObject({
    version: 1,
    headers: {},
  })
  for (const [index, [op, headers]] of [
    ['trigger', headersOf(6)],
    ['trigger', { traceparent: 'nonsense' }],
  ].entries()) {
    await http(server, 'POST', `/jobs/rare/${op}`, undefined, { headers })
    await deployment.seen({ jobId: 'rare', event: 'run.failed' }, index + 1)
  }
  await http(server, 'POST', '/jobs/rare/retry', undefined, { headers: headersOf(7) })
  expect(await traceIdsOf('rare', 3)).toEqual([6, 4, 7].map(traceIdOf))
})

test('a worker with no SDK passes the context on to its command', async () => {
  deployment.process('worker', ['--type', 'script', '--exec', 'echo "$TRACEPARENT $TRACESTATE"'])
  await http(server, 'PUT', '/jobs/script', { type: 'script' }, { headers: headersOf(8) })
  expect(await client.result('script')).toBe(Object.values(headersOf(8)).join(' '))
})
