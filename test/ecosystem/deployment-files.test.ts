import { readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { parse } from 'yaml'
import { readAccessRules } from '../../src/access/access-file'
import { buildProgram } from '../../src/cli/program'
import { Child } from '../support/child'
import { CHART, EVERY_FEATURE, helm, MINIMAL, render } from './chart'
import { installed } from './install'

const DOCKER = join(__dirname, '../../docker')

test('the compose file is valid', async () => {
  const { services } = JSON.parse(
    await new Child(installed.compose(), [
      '--file',
      join(DOCKER, 'compose.yaml'),
      'config',
      '--format',
      'json',
    ]).output(),
  )
  expect(Object.keys(services)).toEqual([
    'connect',
    'kafka',
    'postgres',
    'prometheus',
    'registry',
    'server-1',
    'server-2',
    'worker',
  ])
  expect(
    Object.values(services).flatMap(({ ports = [] }) => ports.filter(({ host_ip }) => host_ip !== '127.0.0.1')),
  ).toEqual([])
})

describe('the Helm chart', () => {
  let minimal, full
  beforeAll(async () => void ([minimal, full] = await Promise.all([render(MINIMAL), render(EVERY_FEATURE)])))

  const podOf = (name) => full.find('Deployment', name).spec.template.spec
  const variablesOf = ({ containers }) => containers[0].env.map(({ name }) => name)

  test('passes lint, and fits the schemas of Kubernetes', async () => {
    expect(await helm(['lint', '--strict', CHART], EVERY_FEATURE).output()).toContain('0 chart(s) failed')
    const builtIn = [...minimal.objects, ...full.objects].filter(({ apiVersion }) => !apiVersion.includes('.'))
    const file = join(process.env.TEST_DIRECTORY, 'chart.yaml')
    writeFileSync(file, builtIn.map((object) => JSON.stringify(object)).join('\n---\n'))
    const validator = join(dirname(installed.python()), 'kubernetes-validate')
    const lines = (await new Child(validator, ['--strict', file]).output()).trim().split('\n')
    expect(lines).toEqual(builtIn.map(() => expect.stringMatching(/^INFO .* passed /)))
  })

  test('gives each command only flags and variables that it takes', () => {
    const pods = [...minimal.objects, ...full.objects].flatMap(({ spec }) => spec?.template?.spec ?? [])
    expect(pods).toHaveLength(6)
    for (const pod of pods) {
      const [name, ...args] = pod.containers[0].args
      const command = buildProgram().commands.find((command) => command.name() === name)
      const { operands, unknown } = command.parseOptions(args)
      expect(unknown).toEqual([])
      expect(operands.length).toBeLessThanOrEqual(command.registeredArguments.length)
      const variables = variablesOf(pod).filter((name) => name.startsWith('DUEWHEEL_'))
      expect(command.options.map(({ envVar }) => envVar)).toEqual(expect.arrayContaining(variables))
      expect(variables).toContain('DUEWHEEL_ACCESS')
    }
  })

  test('lets nobody in until the values say who may', () => {
    const [closed, open] = [minimal, full].map((chart) =>
      readAccessRules(chart.find('ConfigMap', 'duewheel-access').data['access.yaml']),
    )
    expect(closed).toEqual({ tokens: new Map(), oidc: null })
    expect([...open.tokens.values()].map(({ actor }) => actor)).toEqual(['admin', 'monitor', 'reports'])
    expect([...open.oidc.groups]).toEqual([['sre', [{ role: 'operate', types: null }]]])
  })

  test("keeps Kafka's secrets and the servers' key from a worker that uses HTTP", () => {
    const secretsOf = ({ volumes }) => volumes.flatMap(({ secret }) => secret ?? [])
    expect(secretsOf(podOf('duewheel-worker-mail'))).toEqual([{ secretName: 'kafka' }])
    expect(variablesOf(podOf('duewheel-worker-mail'))).toContain('KAFKA_CLIENT')
    const overHttp = podOf('duewheel-worker-reports')
    expect(secretsOf(overHttp)).toEqual([{ secretName: 'tls', items: [{ key: 'ca.crt', path: 'ca.crt' }] }])
    expect(variablesOf(overHttp).filter((name) => /KAFKA|BROKERS/.test(name))).toEqual([])
  })

  test("puts a worker's values over the defaults, even a zero, and leaves the count of a scaled one to KEDA", () => {
    expect(full.find('Deployment', 'duewheel-worker-mail').spec).not.toHaveProperty('replicas')
    expect(full.find('ScaledObject', 'duewheel-worker-mail').spec).toMatchObject({
      minReplicaCount: 0,
      maxReplicaCount: 10,
    })
    expect(full.find('Deployment', 'duewheel-worker-reports').spec.replicas).toBe(2)
    expect(podOf('duewheel-worker-mail').terminationGracePeriodSeconds).toBe(35)
    expect(podOf('duewheel-worker-mail')).not.toHaveProperty('nodeSelector')
    expect(podOf('duewheel-worker-reports')).toMatchObject({
      terminationGracePeriodSeconds: 610,
      nodeSelector: { pool: 'batch' },
      securityContext: { runAsNonRoot: true, runAsUser: 2000 },
      containers: [{ image: 'example.com/reports:1', args: expect.arrayContaining(['--drain-timeout=600s']) }],
    })
  })

  test('brings the alerts as they are', () => {
    const alerts = parse(readFileSync(join(DOCKER, 'monitoring/alerts.yaml'), 'utf8'))
    expect(full.find('PrometheusRule', 'duewheel').spec).toEqual(alerts)
  })

  const worker = (more) => ({ workers: { mail: { args: ['handlers.mjs'], ...more } } })
  test.each([
    [{ image: '' }, 'set image'],
    [{ kafka: {} }, 'set kafka.brokers, or kafka.secret'],
    [{ servers: { replica: 3 } }, "'replica' not allowed"],
    [{ servers: { args: ['--token=hidden'] } }, 'in place of --token, give DUEWHEEL_TOKEN in env'],
    [{ access: { tokens: [{ name: 'a', role: 'read', sha256: 'short' }] } }, '/access/tokens/0/sha256'],
    [{ monitoring: { enabled: true } }, 'need monitorTokenSecret'],
    [worker({ autoscaling: { types: ['email'] } }), 'need monitorTokenSecret'],
    [worker({ autoscaling: { types: ['email'], minReplicas: 11 } }), 'minReplicas above maxReplicas'],
    [worker({ args: [] }), 'workers.mail needs args'],
  ])('refuses %j', async (values, cause) => {
    await expect(render({ ...MINIMAL, ...values })).rejects.toThrow(cause)
  })
})
