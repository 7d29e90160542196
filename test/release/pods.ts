import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, renameSync, writeFileSync } from 'node:fs'
import * as http from 'node:http'
import * as https from 'node:https'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { CliProcess } from '../support/cli-process'
import { until } from '../support/until'

/**
 * Stands in for a kubelet and the cluster's DNS. It runs a rendered pod's command as a plain process, with a loopback
 * address of its own, and with a directory for each volume.
 */
export class Pods {
  running = new Map()
  #directory = mkdtempSync(join(process.env.TEST_DIRECTORY, 'pods-'))
  #subnet = `127.${randomInt(1, 255)}.${randomInt(255)}`
  #startCount = 0
  #hosts = {}

  /** `sources` has the content of each Secret and ConfigMap that the chart does not make. */
  constructor(chart, sources) {
    this.chart = chart
    this.sources = sources
  }

  /** A pod that starts again under its name keeps its volumes, and gets a new address. */
  start(workload, name, nodeLabels = {}) {
    const { metadata, spec } = workload.spec.template
    const [container] = spec.containers
    const ip = `${this.#subnet}.${++this.#startCount}`
    const labels = { ...metadata.labels, ...nodeLabels }
    const root = join(this.#directory, name)
    const volumes = [...spec.volumes, ...(workload.spec.volumeClaimTemplates ?? []).map(({ metadata }) => metadata)]
    for (const { name, mountPath } of container.volumeMounts) {
      this.#fill(
        root + mountPath,
        volumes.find((volume) => volume.name === name),
      )
    }

    const fieldAt = (path) =>
      ({ 'metadata.name': name, 'status.podIP': ip })[path] ?? labels[/^metadata.labels\['(.+)']$/.exec(path)[1]] ?? ''
    const env = {}
    const expand = (value) => {
      const isMounted = container.volumeMounts.some(({ mountPath }) => `${value}/`.startsWith(`${mountPath}/`))
      return (isMounted ? root : '') + value.replaceAll(/\$\((\w+)\)/g, (whole, name) => env[name] ?? whole)
    }
    for (const { name, value, valueFrom: { fieldRef, secretKeyRef } = {} } of container.env) {
      if (fieldRef) env[name] = fieldAt(fieldRef.fieldPath)
      else env[name] = secretKeyRef ? this.secret(secretKeyRef) : expand(value)
    }
    this.#publish(workload, name, labels, ip)
    const child = new CliProcess(container.args.map(expand), {
      env: {
        ...env,
        // In a pod, "every address" is only the pod's own.
        DUEWHEEL_HOST: ip,
        NODE_OPTIONS: `--require ${JSON.stringify(join(__dirname, 'cluster-dns.js'))}`,
        TEST_HOSTS: join(this.#directory, 'hosts'),
      },
    })
    const pod = { name, ip, labels, container, root, child }
    this.running.set(name, pod)
    return pod
  }

  secret({ name, key }) {
    return this.sources[name][key]
  }

  portOf({ container }, portName) {
    return container.ports.find(({ name }) => name === portName).containerPort
  }

  /** Waits for the readiness probe, and then expects the liveness probe to pass too. */
  async ready(pod) {
    const probe = async ({ httpGet: { scheme = 'http', port, path } }) => {
      const url = `${scheme}://${pod.ip}:${this.portOf(pod, port)}${path}`
      // A kubelet does not check certificates.
      return (await this.get(url, { rejectUnauthorized: false })).status
    }
    await pod.child.says(/listening on/)
    await until(async () => (await probe(pod.container.readinessProbe)) === 200)
    expect(await probe(pod.container.livenessProbe)).toBe(200)
  }

  /** Calls a pod by its address, or a Service by its name. */
  async get(address, { token, ...tls } = {}) {
    const url = new URL(address)
    const isNamed = url.hostname.endsWith('.svc')
    const options = {
      ...(isNamed && { hostname: this.#addressOf(url.hostname), servername: url.hostname }),
      ...tls,
      headers: token && { authorization: `Bearer ${token}` },
      agent: false,
    }
    const [response] = await once((url.protocol === 'https:' ? https : http).get(url, options), 'response')
    return { status: response.statusCode, body: await text(response) }
  }

  async close() {
    await Promise.all([...this.running.values()].map(({ child }) => child.kill()))
  }

  #addressOf(name) {
    if (!this.#hosts[name]) throw new Error(`no Service answers to ${name}`)
    return this.#hosts[name]
  }

  #fill(directory, { secret, configMap, emptyDir }) {
    // A disk has this folder from the start.
    const isDisk = !secret && !configMap && !emptyDir
    mkdirSync(isDisk ? join(directory, 'lost+found') : directory, { recursive: true })
    if (!secret && !configMap) return
    const files =
      this.sources[secret?.secretName ?? configMap.name] ?? this.chart.find('ConfigMap', configMap.name).data
    const items = secret?.items ?? Object.keys(files).map((key) => ({ key, path: key }))
    for (const { key, path } of items) writeFileSync(join(directory, path), files[key])
  }

  /** A Service leads to the last of its pods that has started. */
  #publish(workload, podName, labels, ip) {
    for (const { kind, metadata, spec } of this.chart.objects) {
      if (kind !== 'Service' || !isSelected(labels, { matchLabels: spec.selector })) continue
      const host = `${metadata.name}.jobs.svc`
      this.#hosts[host] = ip
      const namesPods = spec.clusterIP === 'None' && metadata.name === workload.spec.serviceName
      if (namesPods && spec.publishNotReadyAddresses) this.#hosts[`${podName}.${host}`] = ip
    }
    const file = join(this.#directory, 'hosts')
    writeFileSync(`${file}.new`, JSON.stringify(this.#hosts))
    renameSync(`${file}.new`, file)
  }
}

export const isSelected = (labels, { matchLabels, matchExpressions = [] }) =>
  Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
  matchExpressions.every(({ key, operator, values }) => operator === 'In' && values.includes(labels[key]))
