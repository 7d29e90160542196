// Runs the commands that the chart renders, and calls them as a kubelet, Prometheus and KEDA would.
import { join } from 'node:path'
import { EVERY_FEATURE, render } from '../ecosystem/chart'
import { tokenOf } from '../support/access'
import { makeCertificate } from '../support/certificate'
import { CliProcess } from '../support/cli-process'
import { Deployment } from '../support/deployment'
import { until } from '../support/until'
import { isSelected, Pods } from './pods'

const ZONE = 'topology.kubernetes.io/zone'

describe.each([
  { name: 'with TLS, in zones', tlsSecret: 'tls', zones: ['east', 'east', 'west'] },
  { name: 'with no TLS, where Kubernetes gives no zone', tlsSecret: '', zones: [null, null, null] },
])('$name', ({ tlsSecret, zones }) => {
  const { cert, key } = makeCertificate('duewheel', 'DNS:duewheel.jobs.svc,DNS:*.duewheel-servers.jobs.svc')
  const service = `${tlsSecret ? 'https' : 'http'}://duewheel.jobs.svc:7420`
  let deployment, chart, pods

  const read = async (path) => JSON.parse((await pods.get(service + path, { token: tokenOf('admin'), ca: cert })).body)
  const resultOf = (jobId) => until(async () => (await read(`/jobs/${jobId}`)).history?.[0]?.result)
  const startDeployment = (name) => pods.ready(pods.start(chart.find('Deployment', name), name))
  function startServer(index) {
    const nodeLabels = zones[index] ? { [ZONE]: zones[index] } : {}
    return pods.ready(pods.start(chart.find('StatefulSet', 'duewheel-server'), `duewheel-server-${index}`, nodeLabels))
  }

  /** The number of workers that each trigger asks for. */
  function wantedReplicas() {
    const { triggers } = chart.find('ScaledObject', 'duewheel-worker-mail').spec
    return Promise.all(
      triggers.map(async ({ metadata: { url, valueLocation, targetValue }, authenticationRef }) => {
        const { secretTargetRef } = chart.find('TriggerAuthentication', authenticationRef.name).spec
        const token = pods.secret(secretTargetRef.find(({ parameter }) => parameter === 'token'))
        const { body } = await pods.get(url, { token, ca: cert })
        return Math.ceil(JSON.parse(body)[valueLocation] / Number(targetValue))
      }),
    )
  }

  beforeAll(async () => {
    deployment = new Deployment()
    chart = await render({
      ...EVERY_FEATURE,
      tlsSecret,
      kafka: { ...EVERY_FEATURE.kafka, namespace: deployment.namespace },
    })
    pods = new Pods(chart, {
      kafka: { 'client.properties': `bootstrap.servers=${deployment.brokers}\n` },
      tls: { 'tls.crt': cert, 'tls.key': key, 'ca.crt': cert },
      monitor: { token: tokenOf('monitor') },
      reports: { token: tokenOf('reports') },
      handlers: { 'handlers.mjs': "export default { email: () => 'sent' }" },
    })
    await Promise.all([...[0, 1, 2].map(startServer), startDeployment('duewheel-backup')])
    await until(async () => new Set((await read('/cluster')).shards?.map(({ owner }) => owner)).size === 3)
  })

  afterAll(() => Promise.all([pods.close(), deployment.close()]))

  test('the servers know their addresses and zones, and want a token', async () => {
    const urlOf = (name) =>
      tlsSecret ? `https://${name}.duewheel-servers.jobs.svc:7420` : `http://${pods.running.get(name).ip}:7420`
    expect((await read('/cluster')).servers).toMatchObject(
      zones.map((zone, index) => ({ url: urlOf(`duewheel-server-${index}`), zone })),
    )
    expect((await pods.get(`${service}/jobs`, { ca: cert })).status).toBe(401)
  })

  test('KEDA would add workers for runs that are due, and before a burst comes due', async () => {
    let scheduled = 0
    async function schedule(count, more) {
      await deployment.client.scheduleMany(Array.from({ length: count }, () => ({ type: 'email', ...more })))
      scheduled += count
      await until(async () => (await read('/types/email/demand?within=2h')).total === scheduled)
    }
    await schedule(500, { delay: '1h' })
    expect(await wantedReplicas()).toEqual([0, 0])
    await schedule(300, { delay: '4m' })
    expect(await wantedReplicas()).toEqual([0, 3])
    await schedule(9)
    await until(async () => (await read('/types/email/demand')).due === 9)
    expect(await wantedReplicas()).toEqual([5, 3])
  })

  test('one worker runs jobs from Kafka, and the other over HTTP', async () => {
    await Promise.all(['duewheel-worker-mail', 'duewheel-worker-reports'].map(startDeployment))
    const { client } = deployment
    await client.scheduleMany(['email', 'report'].map((type) => ({ jobId: type, type })))
    expect([await resultOf('email'), await resultOf('report')]).toEqual(['sent', 'done'])
  })

  test('Prometheus would scrape every pod once', async () => {
    const scraped = []
    for (const { spec } of chart.objects.filter(({ kind }) => kind === 'PodMonitor')) {
      const [{ scheme = 'http', port, path, authorization, tlsConfig }] = spec.podMetricsEndpoints
      const tls = tlsConfig && { servername: tlsConfig.serverName, ca: pods.secret(tlsConfig.ca.secret) }
      for (const pod of [...pods.running.values()].filter(({ labels }) => isSelected(labels, spec.selector))) {
        const url = `${scheme}://${pod.ip}:${pods.portOf(pod, port)}${path}`
        expect(await pods.get(url, { token: pods.secret(authorization.credentials), ...tls })).toEqual({
          status: 200,
          body: expect.stringContaining(`duewheel_namespace="${deployment.namespace}"`),
        })
        scraped.push(pod.name)
      }
    }
    expect(scraped.sort()).toEqual([...pods.running.keys()].sort())
  })

  test('a rollout gives each server a new address, and the workers go on', async () => {
    for (const index of [2, 1, 0]) {
      expect(await pods.running.get(`duewheel-server-${index}`).child.kill('SIGTERM')).toBe(0)
      await startServer(index)
    }
    await deployment.client.schedule({ jobId: 'afterwards', type: 'report' })
    expect(await resultOf('afterwards')).toBe('done')
  })

  test("the backup's volume passes a dry run of a restore", async () => {
    const { child, root } = pods.running.get('duewheel-backup')
    expect(await child.kill('SIGTERM')).toBe(0)
    const restore = new CliProcess(['restore', join(root, 'backup', deployment.namespace), '--dry-run'])
    expect(await restore.output()).toContain(deployment.namespace)
  })
})
