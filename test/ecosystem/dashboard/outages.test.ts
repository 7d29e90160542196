import { mkdtempSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { LocalKafka } from '../../../src/local-kafka/local-kafka'
import { freePorts } from '../../../src/local-kafka/ports'
import { Child } from '../../support/child'
import { Deployment } from '../../support/deployment'
import { until } from '../../support/until'
import { installed } from '../install'
import { button, confirm, deployment, goTo, hasStatus, link, page, row, shows, useDashboard, visit } from './session'

const newDirectory = () => mkdtempSync(join(process.env.TEST_DIRECTORY, 'outages-'))
let kafka

beforeAll(async () => void (kafka = await LocalKafka.start({ directory: newDirectory(), ports: await freePorts(3) })))
afterAll(() => kafka.kill())
useDashboard(() => new Deployment(kafka.brokers))

/** Resolves to the address at which nginx serves `upstream`, under a path prefix. */
async function startNginx(upstream) {
  const [directory, [port]] = [newDirectory(), await freePorts(1)]
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${directory};`,
  )
  const config = `daemon off; master_process off; pid ${directory}/pid; events {}
    http {
      access_log off; ${temporary.join(' ')}
      server {
        listen 127.0.0.1:${port};
        location /tools/jobs/ { proxy_pass ${upstream}/; proxy_set_header Host $http_host; }
      }
    }`
  writeFileSync(join(directory, 'nginx.conf'), config)
  deployment.adopt(new Child(installed.nginx(), ['-e', 'stderr', '-c', join(directory, 'nginx.conf')]))
  const url = `http://127.0.0.1:${port}/tools/jobs`
  await until(async () => (await fetch(`${url}/healthz`).catch(() => null))?.ok)
  return url
}

test('behind nginx under a prefix it works, and one steady banner says when the server has gone', async () => {
  const server = await deployment.server()
  await deployment.client.schedule({ jobId: 'a/b', type: 'mail', delay: '1h' })
  await visit({ url: await startNginx(server.url) }, 'jobs')
  await link('a/b').click()
  await button('Pause').click()
  await hasStatus('paused')
  await goTo('')
  await page.locator('.tiles').waitFor()

  await server.stop()
  const banner = await page.locator('.banner').elementHandle()
  // Several rounds of every request on the page fail meanwhile.
  for (let count = 0; count < 2; count++) await page.waitForResponse('**/stats')
  expect(await banner.evaluate(({ isConnected }) => isConnected)).toBe(true)
  await deployment.server('server', { port: Number(new URL(server.url).port) })
  await page.locator('.banner').waitFor({ state: 'detached' })
})

test('through a takeover a type can be paused, and the cluster remembers the server that died', async () => {
  const [first, second] = await Promise.all([deployment.server(), deployment.serverProcess('second')])
  await deployment.client.schedule({ type: 'mail', delay: '1h' }, { wait: true })
  await visit(first, 'cluster')
  await page.locator('[data-name=Owner]').getByText(new URL(second.url).host).first().waitFor()
  await goTo('types')
  await shows(/^1$/, row('mail').locator('[data-name=Pending]'))

  await second.kill()
  await button('Pause', row('mail')).click()
  await button('Resume', row('mail')).waitFor()
  await link('Cluster').click()
  await shows('gone', row(new URL(second.url).host))
  await shows('standby', page.getByLabel('What is wrong'))
  await until(async () => (await page.getByText('serving', { exact: true }).count()) === 4)
  await shows('gone', row(new URL(second.url).host))
  expect(await page.locator('.banner').count()).toBe(0)

  await until(() => second.url in first.context.backend.config.departures)
  await first.stop()
  await deployment.server('server', { port: Number(new URL(first.url).port) })
  await page.reload()
  await shows('gone', row(new URL(second.url).host))
})

test('with one broker of three lost, jobs are still read and changed', async () => {
  const server = await deployment.server()
  await deployment.worker({ mail() {} })
  await deployment.client.schedule({ jobId: 'a', type: 'mail', delay: '1h' }, { wait: true })
  await visit(server, 'job?id=a')
  await hasStatus('pending')
  await kafka.nodes[0].kill()
  await goTo('')
  await shows(/Kafka has only 2 brokers/)
  await goTo('job?id=a')
  await confirm('Run now', 'Run it')
  await hasStatus('succeeded')
})
