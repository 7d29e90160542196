import { join } from 'node:path'
import { parseAllDocuments } from 'yaml'
import { sha256Of } from '../../src/access/caller'
import { tokenOf } from '../support/access'
import { Child } from '../support/child'
import { installed } from './install'

export const CHART = join(__dirname, '../../docker/helm')

const token = (name, grant) => ({ name, sha256: sha256Of(tokenOf(name)), ...grant })

export const MINIMAL = { image: 'example.com/duewheel:1', kafka: { brokers: 'kafka:9092' } }

export const EVERY_FEATURE = {
  image: MINIMAL.image,
  imagePullSecrets: [{ name: 'registry' }],
  kafka: { secret: 'kafka', env: [{ name: 'KAFKA_CLIENT', value: 'chart' }] },
  access: {
    tokens: [
      token('admin', { role: 'operate' }),
      token('monitor', { role: 'monitor' }),
      token('reports', { role: 'work', types: ['report'] }),
    ],
    oidc: { issuer: 'https://localhost', audience: 'duewheel', groups: { sre: { role: 'operate' } } },
  },
  monitorTokenSecret: 'monitor',
  tlsSecret: 'tls',
  servers: { args: ['--partitions=4'], storage: { className: 'fast' }, podAnnotations: { team: 'jobs' } },
  workers: {
    mail: {
      handlersConfigMap: 'handlers',
      args: ['/handlers/handlers.mjs'],
      concurrency: 2,
      autoscaling: { types: ['email'], minReplicas: 0 },
    },
    reports: {
      image: 'example.com/reports:1',
      tokenSecret: 'reports',
      args: ['--type=report', '--exec=echo done'],
      drainSeconds: 600,
      podSpec: { nodeSelector: { pool: 'batch' }, securityContext: { runAsUser: 2000 } },
    },
  },
  monitoring: { enabled: true, labels: { release: 'prometheus' } },
}

export const helm = (args, values) =>
  new Child(installed.helm(), [...args, '--namespace=jobs', ...(values ? ['--values=-'] : [])], {
    input: JSON.stringify(values),
  })

/** What the chart makes of these values, as the release "duewheel" in the namespace "jobs". */
export async function render(values) {
  const text = await helm(['template', 'duewheel', CHART], values).output()
  const objects = parseAllDocuments(text).flatMap((document) => document.toJS() ?? [])
  const find = (kind, name) => objects.find((object) => object.kind === kind && object.metadata.name === name)
  return { objects, find }
}
