import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { packagePath } from '../../src/support/package-files'
import { deploymentTest } from '../support/deployment'

/** Runs a guide's program with a real client and worker in place of its TestScheduler. */
async function runForReal(deployment, guide) {
  const page = readFileSync(packagePath(`docs/guides/${guide}.md`), 'utf8')
  const [, code, output] = /```js\n([^]*?)```\n\n```text\n([^]*?)```/.exec(page)
  const real = `
    import { Client, Worker } from 'duewheel'
    const place = { brokers: process.env.DUEWHEEL_BROKERS, namespace: process.env.DUEWHEEL_NAMESPACE }
    function TestScheduler({ codec, handlers }) {
      const worker = new Worker({ ...place, codec, handlers })
      return Object.assign(new Client({ ...place, codec }), { advance: () => worker.start(), worker })
    }`
  const program = `${code.replace(/^import .*testing'$/m, real)}\nawait Promise.all([scheduler.close(), scheduler.worker.stop()])`
  await deployment.server()
  const child = deployment.program(process.execPath, ['--input-type=module', '--eval', program], {
    cwd: packagePath('.'),
  })
  expect(await child.output()).toBe(output)
}

deploymentTest("with the guide's encryption, no topic, store or backup has a user's data", async (deployment) => {
  await runForReal(deployment, 'encryption')
  const [store, backup] = ['server', 'backup'].map((name) => deployment.dataDir(name))
  await deployment.process('backup', [backup]).output()
  const files = [store, backup].flatMap((directory) => readdirSync(directory, { recursive: true, withFileTypes: true }))
  const texts = files.flatMap((file) => (file.isFile() ? readFileSync(join(file.parentPath, file.name), 'latin1') : []))
  for (const topic of ['jobs', 'state', 'status', 'run.export']) {
    texts.push(
      (await deployment.tools.read(`${deployment.namespace}.${topic}`)).map(({ key, value }) => key + value).join(),
    )
    expect(texts.at(-1)).toContain('{user-7}')
  }
  expect(texts.filter((text) => text.includes('example.com'))).toEqual([])
})

deploymentTest("the guide's large payload and its result go through the user's store", (deployment) =>
  runForReal(deployment, 'large-payloads'),
)
