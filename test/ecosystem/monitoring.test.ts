import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Registry } from 'prom-client'
import { parse } from 'yaml'
import { Child } from '../support/child'
import { Deployment, http } from '../support/deployment'
import { until } from '../support/until'
import { installed } from './install'

const MONITORING = join(__dirname, '../../docker/monitoring')
const promtool = (args, input) => new Child(installed.promtool(), args, { input }).outcome()
const deployment = new Deployment()
let server, worker, backup

const scrape = async (target) => (await http(target, 'GET', '/metrics')).body

/** The sum of a metric's series that have these labels. */
function valueOf(text, name, ...labels) {
  const lines = text
    .split('\n')
    .filter((line) => line.startsWith(`duewheel_${name}{`) && labels.every((label) => line.includes(label)))
  return lines.length === 0 ? null : lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
}

beforeAll(async () => {
  server = await deployment.server()
  worker = deployment.process('worker', ['--port', 0, require.resolve('../support/handlers')])
  worker.url = (await worker.says(/listening on ([^"]+)/))[1]
  backup = deployment.process('backup', [deployment.dataDir('backup'), '--follow', '--port', 0])
  backup.url = (await backup.says(/listening on ([^"]+)/))[1]
  await deployment.client.scheduleMany([
    { type: 'work' },
    { type: 'work', payload: { failures: 1 }, backoff: { initial: '1ms' } },
    { type: 'work', payload: { sleepMs: 60_000 }, timeout: '100ms', maxAttempts: 1 },
    { type: 'work', delay: '1h' },
  ])
  await deployment.client.cancel('unknown')
  await deployment.seen({ event: 'run.succeeded' }, 2)
  await deployment.seen({ event: 'run.failed' })
  await until(async () => valueOf(await scrape(server), 'runs_total') === 3)
})
afterAll(() => deployment.close())

test('a server’s and a worker’s metrics say what happened, and pass promtool’s checks', async () => {
  const [ofServer, ofWorker] = [await scrape(server), await scrape(worker)]
  const values = (text, name, label, choices) => choices.map((choice) => valueOf(text, name, `${label}="${choice}"`))
  expect(values(ofServer, 'runs_total', 'outcome', ['succeeded', 'failed'])).toEqual([2, 1])
  expect([valueOf(ofServer, 'dispatches_total'), valueOf(ofServer, 'retries_total')]).toEqual([4, 1])
  expect(values(ofServer, 'jobs', 'status', ['pending', 'queued', 'succeeded', 'failed'])).toEqual([1, 0, 2, 1])
  expect(values(ofServer, 'dispatch_lateness_seconds_bucket', 'le', ['1800', '+Inf'])).toEqual([4, 4])
  expect(
    ['shard_serving', 'shard_restored_ratio', 'rejected_commands_total'].map((name) => valueOf(ofServer, name)),
  ).toEqual([4, 4, 1])
  expect(values(ofWorker, 'worker_attempts_total', 'outcome', ['succeeded', 'failed', 'timed_out'])).toEqual([2, 1, 1])
  expect(
    ['slots', 'running_attempts', 'start_lateness_seconds_count'].map((name) => valueOf(ofWorker, `worker_${name}`)),
  ).toEqual([100, 0, 3])
  for (const text of [ofServer, ofWorker, await scrape(backup)]) {
    expect(await promtool(['check', 'metrics'], text)).toEqual({ code: 0, stdout: '', stderr: '' })
    expect(text.split('\n').filter((line) => !/^(duewheel_.*duewheel_namespace=|#|$)/.test(line))).toEqual([])
  }
})

test('workers in one program share its registry', async () => {
  const metrics = new Registry()
  const [first] = await Promise.all(
    [3, 4].map((concurrency) => deployment.worker({ other() {} }, { metrics, concurrency })),
  )
  expect(valueOf(await metrics.metrics(), 'worker_slots')).toBe(7)
  await first.stop()
  await until(async () => valueOf(await metrics.metrics(), 'worker_slots') === 4)
})

test('each alert is silent while all is well, fires when it is not, and is explained', async () => {
  const rules = join(MONITORING, 'alerts.yaml')
  // In that schema, a series such as 0x30 stays text.
  const [{ groups }, { tests }] = [rules, join(__dirname, 'alerts.test.yaml')].map((file) =>
    parse(readFileSync(file, 'utf8'), { schema: 'failsafe' }),
  )
  const advice = new Map(groups[0].rules.map(({ alert, annotations }) => [alert, annotations.description]))
  const firings = tests.flatMap((test) => test.alert_rule_test).filter(({ exp_alerts }) => exp_alerts)
  expect(new Set(firings.map(({ alertname }) => alertname))).toEqual(new Set(advice.keys()))
  expect([...advice].filter(([, description]) => !description)).toEqual([])

  // promtool compares all annotations, and the tests do not repeat the advice.
  for (const { alertname, exp_alerts } of firings) {
    for (const { exp_annotations } of exp_alerts) exp_annotations.description = advice.get(alertname)
  }
  const file = `${deployment.dataDir('alert-tests')}.json`
  writeFileSync(file, JSON.stringify({ rule_files: [rules], tests }))
  expect(await promtool(['test', 'rules', file])).toMatchObject({ code: 0, stderr: '' })
  expect((await promtool(['check', 'config', join(MONITORING, 'prometheus.yaml')])).code).toBe(0)
})

test('the Grafana dashboard’s queries are valid, and they and the alerts use only metrics that exist', async () => {
  const { panels } = require('../../docker/monitoring/grafana-dashboard.json')
  const queries = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr.replaceAll('$__rate_interval', '5m')))
  const file = `${deployment.dataDir('queries')}.json`
  writeFileSync(
    file,
    JSON.stringify({
      groups: [{ name: 'all', rules: queries.map((expr, index) => ({ record: `query_${index}`, expr })) }],
    }),
  )
  expect(await promtool(['check', 'rules', file])).toMatchObject({ code: 0 })

  const text = (await Promise.all([server, worker, backup].map(scrape))).join('')
  const used = new Set(`${queries} ${readFileSync(join(MONITORING, 'alerts.yaml'))}`.match(/duewheel_\w+/g))
  used.delete('duewheel_namespace')
  expect([...used].filter((name) => !text.includes(`# TYPE ${name.replace(/_bucket$/, '')} `))).toEqual([])
})
