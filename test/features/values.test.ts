import { ResultDroppedError } from '../../src'
import { CliProcess } from '../support/cli-process'
import { deploymentTest } from '../support/deployment'

const ID = 1234567890123456789n

deploymentTest('a large integer keeps its digits through the library and the command line', async (deployment) => {
  const { url } = await deployment.server()
  const { client } = deployment
  const cli = (line, input) => new CliProcess(line.split(' '), { env: { DUEWHEEL_URL: url }, input }).output()
  await client.schedule({ jobId: 'sent', type: 'next', payload: { id: ID } }, { wait: true })
  const [lines, yaml] = await Promise.all([cli('export'), cli('export --format yaml')])
  await Promise.all([
    cli('import -', lines.replace('"sent"', '"imported"')),
    cli('apply -', yaml.replace('sent', 'applied')),
    cli(`schedule next {"id":${ID}} --id typed`),
    deployment.worker({ next: ({ payload }) => payload.id + 1n }),
  ])

  for (const jobId of ['sent', 'imported', 'applied', 'typed']) expect(await client.result(jobId)).toBe(ID + 1n)
  expect(await deployment.seen({ event: 'run.succeeded', jobId: 'sent' })).toMatchObject([{ result: ID + 1n }])
  expect(await cli('get sent')).toMatch(new RegExp(`${ID}[^]*${ID + 1n}`))
})

deploymentTest("a recurring job's dropped result is an error for whoever waits for it", async (deployment) => {
  const { url } = await deployment.server()
  await deployment.worker({ loud: () => 'x'.repeat(20_000) })
  await deployment.client.schedule({ jobId: 'often', type: 'loud', every: '200ms' })
  const waiting = new CliProcess(['schedule', 'loud', '--wait', '--url', url])
  await expect(deployment.client.result('often')).rejects.toThrow(ResultDroppedError)
  await expect(waiting.output()).rejects.toThrow('succeeded, but its result was dropped')
})

deploymentTest('--exec gets as many results as fit in a record, and cannot miss the rest', async (deployment) => {
  await deployment.server()
  const { client } = deployment
  // Escaping doubles these results, and the ids.
  await deployment.worker({ part: ({ payload }) => payload ?? '"'.repeat(8000) })
  const program = `const { JOB_RESULTS, JOB_RESULTS_FILE, JOB_RESULTS_OMITTED } = process.env
    const count = (json) => { try { return Object.keys(JSON.parse(json)).length } catch { return "unreadable" } }
    console.log(JSON.stringify([JOB_RESULTS, fs.readFileSync(JOB_RESULTS_FILE), JOB_RESULTS_OMITTED].map(count)))`
  deployment.process('worker', ['--type', 'merge', '--exec', `"${process.execPath}" -e '${program}'`])
  deployment.process('worker', ['--type', 'echo', '--exec', 'echo "$JOB_RESULTS"'])
  const ids = Array.from({ length: 100 }, (_, index) => String(index).padEnd(255, '"'))
  await client.scheduleMany([
    ...ids.map((jobId) => ({ jobId, type: 'part' })),
    { jobId: 'id', type: 'part', payload: ID },
    { jobId: 'exact', type: 'echo', after: ['id'] },
    { jobId: 'few', type: 'merge', after: ids.slice(0, 2) },
    { jobId: 'many', type: 'merge', after: ids.slice(0, 10) },
    {
      jobId: 'all',
      type: 'merge',
      after: ids,
      payload: 'x'.repeat(512 * 1024 - 2),
      headers: { a: 'x'.repeat(16_000) },
    },
  ])
  expect(await Promise.all(['exact', 'few', 'many', 'all'].map((jobId) => client.result(jobId)))).toEqual([
    { id: ID },
    [2, 2, 0],
    ['unreadable', 10, 0],
    ['unreadable', 12, 88],
  ])
})
