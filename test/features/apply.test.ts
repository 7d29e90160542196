import { CliProcess } from '../support/cli-process'
import { deploymentTest } from '../support/deployment'

const HEAD = `
prefix: ops-
types:
  report: { concurrency: 2 }
calendars:
  office: { days: MON-FRI, hours: 08:00-18:00, timezone: UTC, except: [2099-12-25] }
jobs:
  - { job_id: ops-billing, type: report, every: 1 month, start_at: 2099-01-31T09:00:00Z }
`
const NIGHTLY = `  - job_id: ops-nightly
    type: report
    cron: 0 2 * * *
    start_at: 2099-01-01T00:00:00Z
    calendar: office
    payload: { to: [a@example.com] }
`

const apply = (server, input, ...flags) => new CliProcess(['apply', '-', '--url', server.url, ...flags], { input })

deploymentTest('two deploys apply a file at once, and a later one prunes what was removed', async (deployment) => {
  const server = await deployment.server()
  const { client } = deployment
  await client.schedule({ jobId: 'other', type: 'report', delay: '1h' })

  const bad = await apply(server, HEAD + NIGHTLY.replace('0 2 * * *', '0 25 * * *')).outcome()
  expect(bad).toMatchObject({ code: 2, stderr: expect.stringMatching(/line 11: cron/) })
  expect([await client.get('ops-billing'), await client.operations.calendars()]).toEqual([null, []])

  const outputs = await Promise.all([1, 2].map(() => apply(server, HEAD + NIGHTLY).output()))
  expect(outputs.join()).toContain('+ calendar office')
  expect(await client.get('ops-nightly')).toMatchObject({ version: 1, calendar: 'office' })
  expect(await apply(server, HEAD + NIGHTLY, '--prune').output()).toContain('No changes.')

  const output = await apply(server, HEAD.replace('1 month', '3 months'), '--prune').output()
  expect(output).toMatch(/every += "1 month" -> "3 months"[^]*- job ops-nightly[^]*0 added, 1 changed, 1 cancelled/)
  const statuses = await Promise.all(['ops-nightly', 'other'].map(async (id) => (await client.get(id)).status))
  expect(statuses).toEqual(['CANCELLED', 'PENDING'])
})

deploymentTest('an export moves types, calendars and jobs to another namespace', async (deployment) => {
  const other = deployment.sibling()
  const [source, target] = await Promise.all([deployment.server(), other.server()])
  const exportOf = ({ url }) => new CliProcess(['export', '--format', 'yaml', '--url', url]).output()
  await apply(source, HEAD + NIGHTLY).output()
  await deployment.client.pause('ops-billing', { wait: true })

  const exported = await exportOf(source)
  await apply(target, exported).output()

  expect(await exportOf(target)).toBe(exported)
  expect(await other.client.get('ops-billing')).toMatchObject({ status: 'PAUSED', every: '1 month' })
  expect(await other.client.operations.types()).toMatchObject([{ type: 'report', concurrency: 2 }])
  expect(await other.client.operations.calendar('office')).toMatchObject({ except: ['2099-12-25'], jobs: 1 })
})

deploymentTest(
  "an export keeps each job's zone, so that applying or importing it changes nothing",
  async (deployment) => {
    const server = await deployment.server()
    const cli = (args, input) => new CliProcess([...args, '--url', server.url], { input }).output()
    const paris = '2099-03-01T00:00+01:00[Europe/Paris]'
    const calendar = { hours: '08:00-21:00' }
    const schedules = [
      { every: '1 month', startAt: paris },
      { every: '1 month', startAt: '2099-03-01T00:00+09:00' },
      { every: '2 weeks', startAt: paris },
      { every: '24h', startAt: paris, timezone: 'America/New_York' },
      { cron: '0 9 * * *', startAt: paris, calendar },
      { runAt: '2099-03-01T23:00+09:00', calendar },
    ]
    for (const [index, schedule] of schedules.entries()) {
      await deployment.client.schedule({ jobId: `job-${index}`, type: 'bill', ...schedule }, { wait: true })
    }

    const [lines, yaml] = await Promise.all([cli(['export']), cli(['export', '--format', 'yaml'])])
    expect(lines.trim().split('\n').map(JSON.parse)).toMatchObject([
      { every: '1 month', timezone: 'Europe/Paris' },
      { every: '1 month', start_at: '2099-03-01T00:00:00.000+09:00' },
      { every: '14d', timezone: 'Europe/Paris' },
      { every: '24h', timezone: 'America/New_York' },
      { start_at: '2099-03-01T00:00:00.000+01:00[Europe/Paris]' },
      { run_at: '2099-03-01T23:00:00.000+09:00' },
    ])
    const [imported, plan] = await Promise.all([cli(['import', '-'], lines), cli(['apply', '-', '--json'], yaml)])
    expect([imported, JSON.parse(plan).changes]).toEqual(['6 rows: 6 unchanged\n', []])
  },
)
