import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { freePorts, isFree } from '../../src/cli/dev/ports'
import { Child } from '../support/child'
import { until } from '../support/until'

const ROOT = join(__dirname, '../..')
const scratch = mkdtempSync(join(tmpdir(), 'duewheel-package-'))
afterAll(() => rmSync(scratch, { recursive: true }))

/** Without what the npm that runs these tests has put in the environment. */
const env = Object.fromEntries(
  Object.keys(process.env).flatMap((name) =>
    /^npm_(?!config_(registry|userconfig|cache))/.test(name) ? [[name, undefined]] : [],
  ),
)
const start = (cwd, command, ...args) => new Child(command, args, { cwd, env })
const run = (...args) => start(...args).output()

const readmeBlocks = (language) =>
  Array.from(readFileSync(join(ROOT, 'README.md'), 'utf8').matchAll(/```(\w+)\n(.*?)```/gs)).flatMap(
    ([, name, code]) => (name === language ? code : []),
  )

const SOURCES = {
  async 'npm pack'() {
    const [{ filename }] = JSON.parse(
      await run(ROOT, 'npm', 'pack', '--json', '--ignore-scripts', '--pack-destination', scratch),
    )
    return join(scratch, filename)
  },
  /** The working tree, as a repository of its own. */
  async 'a git URL'() {
    const git = (...args) =>
      run(
        ROOT,
        'git',
        `--git-dir=${scratch}/duewheel.git`,
        '--work-tree=.',
        '-c',
        'user.name=test',
        '-c',
        'user.email=test@localhost',
        ...args,
      )
    await run(scratch, 'git', 'init', '--bare', 'duewheel.git')
    await git('add', '--all')
    await git('commit', '--message', 'The working tree')
    return `git+${pathToFileURL(join(scratch, 'duewheel.git'))}`
  },
}

test.concurrent.each(Object.keys(SOURCES))('installed from %s, it runs the README’s jobs', async (source) => {
  const project = join(scratch, source.replaceAll(' ', '-'))
  mkdirSync(project)
  writeFileSync(join(project, 'package.json'), '{}')
  await run(project, 'npm', 'install', '--no-audit', '--no-fund', await SOURCES[source]())
  expect(['typescript', 'duewheel/test'].filter((path) => existsSync(join(project, 'node_modules', path)))).toEqual([])

  const [port, kafkaPort] = await freePorts(2)
  const here = (code) =>
    code.replaceAll('localhost:9092', `127.0.0.1:${kafkaPort}`).replaceAll('localhost:7420', `127.0.0.1:${port}`)
  const dev = start(
    project,
    'npx',
    '--no',
    '--',
    'duewheel',
    'dev',
    '--demo',
    '--port',
    port,
    '--kafka-port',
    kafkaPort,
  )
  try {
    await dev.says(/run.succeeded +demo-one-off/, 300_000)
    writeFileSync(join(project, 'hello.mjs'), here(readmeBlocks('js')[0]))
    expect(await run(project, process.execPath, 'hello.mjs')).toBe('Hello, Ada!\n')

    const commands = readmeBlocks('sh').filter((code) => code.includes('invoice-42'))
    const script = `export DUEWHEEL_URL=http://localhost:7420\n${commands.join('')}`
    expect(await run(project, 'sh', '-ec', here(script))).toMatch(/"status":"PENDING".*Cancelled invoice-42/s)

    const required = `const { TestScheduler } = require('duewheel/testing'), { Client } = require('duewheel')
      new TestScheduler().schedule({ type: 'a', jobId: Client.name }).then(({ jobId }) => console.log(jobId))`
    expect(await run(project, process.execPath, '-e', required)).toBe('Client\n')
  } finally {
    // Even so, it must leave nothing running.
    dev.child.kill('SIGKILL')
  }
  await until(() => isFree(kafkaPort))
  await dev.exited
})
