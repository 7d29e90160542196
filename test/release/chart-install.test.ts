// The chart against a real Kubernetes API server. No controller and no kubelet runs, so no pod is made.
import { randomUUID } from 'node:crypto'
import { mkdtempSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { freePorts } from '../../src/local-kafka/ports'
import { CHART, EVERY_FEATURE, helm, MINIMAL, render } from '../ecosystem/chart'
import { kubernetes } from '../ecosystem/install'
import { makeCertificate } from '../support/certificate'
import { Child } from '../support/child'
import { until } from '../support/until'

const directory = mkdtempSync(join(process.env.TEST_DIRECTORY, 'kubernetes-'))
const kubeconfig = `--kubeconfig=${directory}/kubeconfig`
const services = []

function kubectl(line, items) {
  const input = items?.map((item) => JSON.stringify(item)).join('\n')
  const options = [kubeconfig, `--cache-dir=${directory}/cache`, '--namespace=jobs']
  return new Child(kubernetes.kubectl(), [...options, ...line.split(' ')], { input })
}

function fileWith(name, text) {
  writeFileSync(join(directory, name), text)
  return join(directory, name)
}

const start = (command, flags) =>
  services.unshift(
    new Child(
      command,
      Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    ),
  )

async function startApiServer() {
  const [etcdProgram, apiServerProgram] = [kubernetes.etcd(), kubernetes.apiServer()]
  const [etcdPort, peerPort, port] = await freePorts(3)
  const etcd = `http://127.0.0.1:${etcdPort}`
  const peer = `http://127.0.0.1:${peerPort}`
  start(etcdProgram, {
    'data-dir': join(directory, 'etcd'),
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
  })
  const { cert, key } = makeCertificate('kubernetes', 'IP:127.0.0.1')
  const [certFile, keyFile, token] = [fileWith('cert', cert), fileWith('key', key), randomUUID()]
  start(apiServerProgram, {
    'etcd-servers': etcd,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'tls-cert-file': certFile,
    'tls-private-key-file': keyFile,
    'token-auth-file': fileWith('tokens', `${token},admin,admin,system:masters\n`),
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://localhost',
    'service-account-key-file': certFile,
    'service-account-signing-key-file': keyFile,
    'service-cluster-ip-range': '192.0.2.0/24',
  })
  const config = {
    clusters: [{ name: 'test', cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority': certFile } }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  }
  fileWith('kubeconfig', JSON.stringify(config))
  await services[0].says(/Serving securely/, 120_000)
  await until(async () => (await kubectl('get --raw=/readyz').exited) === 0)
}

beforeAll(async () => {
  const definitions = await new Child(kubernetes.python(), [join(__dirname, 'custom_resources.py')]).output()
  await startApiServer()
  await kubectl('create --filename=-', JSON.parse(definitions)).output()
  await kubectl('wait --for=condition=Established customresourcedefinitions --all').output()
  await kubectl('create namespace jobs').output()
  await kubectl('label namespace jobs pod-security.kubernetes.io/warn=restricted').output()
})

afterAll(async () => {
  for (const service of services) await service.kill()
})

const tryToCreate = (objects) =>
  kubectl('create --dry-run=server --validate=strict --warnings-as-errors --filename=-', objects)

test.each([
  ['the least values', MINIMAL, 7],
  ['every feature', EVERY_FEATURE, 14],
])('with %s, all is accepted under strict validation and the restricted security profile', async (_, values, count) => {
  const { objects } = await render(values)
  expect((await tryToCreate(objects).output()).match(/ created /g)).toHaveLength(count)
})

test.each([
  ['StatefulSet', 'duewheel-server', 'podManagementPolicy', 'podManagement', 'unknown field "spec.podManagement"'],
  ['StatefulSet', 'duewheel-server', 'status.podIP', 'status.podAddress', 'fieldPath'],
  ['Deployment', 'duewheel-backup', '"runAsNonRoot":true', '"runAsNonRoot":false', 'violate PodSecurity'],
  ['ScaledObject', 'duewheel-worker-mail', 'authenticationRef', 'authentication', 'unknown field "spec.triggers[0]'],
  ['TriggerAuthentication', 'duewheel-worker-mail', '"parameter"', '"param"', 'unknown field'],
  ['PodMonitor', 'duewheel-servers', 'credentials', 'credential', 'unknown field'],
  ['PrometheusRule', 'duewheel', '"for":"2m"', '"for":"soon"', 'Invalid value: "soon"'],
])('the %s %s is refused if %s becomes %s', async (kind, name, right, wrong, cause) => {
  const object = (await render({ ...EVERY_FEATURE, tlsSecret: '' })).find(kind, name)
  const spoilt = JSON.parse(JSON.stringify(object).replace(right, wrong))
  expect(await tryToCreate([spoilt]).outcome()).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) })
})

test("Helm installs it, upgrades it to every feature, and leaves the backup's claim when it uninstalls it", async () => {
  const names = async (kinds) => (await kubectl(`get ${kinds} --output=name`).output()).match(/(?<=\/).+/g)
  const values = { ...MINIMAL, servers: { storage: EVERY_FEATURE.servers.storage } }
  expect(await helm(['install', 'duewheel', CHART, kubeconfig], values).output()).toContain('Nobody can use them yet')
  expect(await helm(['upgrade', 'duewheel', CHART, kubeconfig], EVERY_FEATURE).output()).not.toContain('Nobody')
  expect(await names('statefulsets,scaledobjects')).toEqual(['duewheel-server', 'duewheel-worker-mail'])
  await helm(['uninstall', 'duewheel', kubeconfig]).output()
  expect(await names('statefulsets,deployments,persistentvolumeclaims')).toEqual(['duewheel-backup'])
})
