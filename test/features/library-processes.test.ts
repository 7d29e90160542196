import { writeFileSync } from 'node:fs'
import { packagePath } from '../../src/support/package-files'
import { Child } from '../support/child'
import { deploymentTest } from '../support/deployment'

test("a test scheduler runs under node:test's fake timers", async () => {
  const program = `const { TestScheduler } = require('duewheel/testing')
    require('node:test').mock.timers.enable()
    const scheduler = new TestScheduler({ now: '2027-01-01T00:00Z', handlers: { t: { batch: { size: 2 }, handle: () => console.log('ran') } } })
    scheduler.schedule({ type: 't', delay: '1h' }).then(() => scheduler.advance('2h'))`
  expect(await new Child(process.execPath, ['--eval', program], { cwd: packagePath('.') }).output()).toBe('ran\n')
})

deploymentTest('a stray error in a batch fails the jobs of that call, and no others', async (deployment) => {
  await deployment.server('server', { partitions: 1 })
  const file = `${deployment.dataDir('handlers')}.mjs`
  const handle = `([{ signal }]) => new Promise((resolve) => {
    setTimeout(() => { throw new Error('stray') })
    signal.addEventListener('abort', resolve)
  })`
  writeFileSync(file, `export default { t: { batch: { size: 2, wait: '30s' }, concurrency: 1, handle: ${handle} } }`)
  const worker = deployment.process('worker', [file])
  await deployment.client.scheduleMany(Array.from({ length: 4 }, () => ({ type: 't', maxAttempts: 1 })))
  await deployment.seen({ event: 'run.failed', code: 'uncaught_exception' }, 4)
  expect(worker.exit).toBeUndefined()
})
