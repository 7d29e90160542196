import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { buildSync } from 'esbuild'
import { freePorts, isFree } from '../../src/local-kafka/ports'
import { installed } from '../ecosystem/install'
import { Child } from '../support/child'
import { until } from '../support/until'

const ROOT = join(__dirname, '../..')
const scratch = mkdtempSync(join(tmpdir(), 'duewheel-package-'))
afterAll(() => rmSync(scratch, { recursive: true }))

/** Node 24 and no compiler, and nothing from the npm that runs these tests. */
const env = {
  ...Object.fromEntries(
    Object.keys(process.env).flatMap((name) =>
      /^npm_(?!config_(registry|userconfig|cache))/.test(name) ? [[name, undefined]] : [],
    ),
  ),
  PATH: `${dirname(installed.node24())}${delimiter}${process.env.PATH}`,
  CC: 'false',
  CXX: 'false',
}
const start = (cwd, command, ...args) => new Child(command, args, { cwd, env })
const run = (...args) => start(...args).output()

const readmeBlocks = (language) =>
  Array.from(readFileSync(join(ROOT, 'README.md'), 'utf8').matchAll(/```(\w+)\n(.*?)```/gs)).flatMap(
    ([, name, code]) => (name === language ? code : []),
  )

async function pack() {
  const output = await run(ROOT, 'npm', 'pack', '--json', '--ignore-scripts', '--pack-destination', scratch)
  return join(scratch, JSON.parse(output)[0].filename)
}

/** The working tree, as a repository of its own. */
async function commitWorkingTree() {
  const repository = join(scratch, 'duewheel.git')
  const settings = ['-c', 'user.name=test', '-c', 'user.email=test@localhost']
  const git = (...args) => run(ROOT, 'git', `--git-dir=${repository}`, '--work-tree=.', ...settings, ...args)
  await run(scratch, 'git', 'init', '--bare', repository)
  await git('add', '--all')
  await git('commit', '--message', 'The working tree')
  return repository
}

let tarball, repository
beforeAll(async () => {
  ;[tarball, repository] = await Promise.all([pack(), commitWorkingTree()])
})

async function install(name, ...args) {
  const project = join(scratch, name)
  mkdirSync(project)
  writeFileSync(join(project, 'package.json'), '{}')
  await run(project, 'npm', 'install', '--no-audit', '--no-fund', ...args)
  return project
}

/** Starts `duewheel dev --demo` by the given command. `use` gets a function that points the README's code at it. */
async function withDev(project, command, use) {
  const [port, kafkaPort] = await freePorts(2)
  const dev = start(project, ...command, '--port', port, '--kafka-port', kafkaPort)
  try {
    await dev.says(/run.succeeded +demo-one-off/, 300_000)
    await use((code) =>
      code.replaceAll('localhost:9092', `127.0.0.1:${kafkaPort}`).replaceAll('localhost:7420', `127.0.0.1:${port}`),
    )
  } finally {
    // Even a kill must leave nothing running.
    dev.child.kill('SIGKILL')
  }
  await until(() => isFree(kafkaPort))
  await dev.exited
}

async function expectReadmeProgramRuns(project, here) {
  writeFileSync(join(project, 'hello.mjs'), here(readmeBlocks('js')[0]))
  expect(await run(project, 'node', 'hello.mjs')).toBe('Hello, Ada!\n')
}

const NPX_DEV = ['npx', '--no', '--', 'duewheel', 'dev', '--demo']

test('in a fresh clone, npm start runs the README’s program', async () => {
  await run(scratch, 'git', 'clone', repository, 'clone')
  const clone = join(scratch, 'clone')
  await withDev(clone, ['npm', 'start', '--'], (here) => expectReadmeProgramRuns(clone, here))
  expect(await run(clone, 'git', 'status', '--porcelain')).toBe('?? hello.mjs\n')
})

test('installed from a git URL, it runs the README’s program', async () => {
  const project = await install('from-git', `git+${pathToFileURL(repository)}`)
  await withDev(project, NPX_DEV, (here) => expectReadmeProgramRuns(project, here))
})

test('installed from npm pack, it runs the README’s commands, and serves libraries that lack RocksDB', async () => {
  const [project, scriptless] = await Promise.all([
    install('from-pack', tarball),
    install('scriptless', '--ignore-scripts', tarball),
  ])
  expect(['typescript', 'duewheel/test'].filter((path) => existsSync(join(project, 'node_modules', path)))).toEqual([])
  // This is how npm leaves a machine on which RocksDB could not be compiled.
  rmSync(join(scriptless, 'node_modules/rocksdb'), { recursive: true })
  const server = await start(scriptless, 'node_modules/.bin/duewheel', 'server', '--brokers', '127.0.0.1:1').outcome()
  expect(server).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: a server needs RocksDB.*\n$/) })

  await withDev(project, NPX_DEV, async (here) => {
    const commands = readmeBlocks('sh').filter((code) => code.includes('invoice-42'))
    const script = `export DUEWHEEL_URL=http://localhost:7420\n${commands.join('')}`
    expect(await run(project, 'sh', '-ec', here(script))).toMatch(/"status":"PENDING".*Cancelled invoice-42/s)

    const required = `const { TestScheduler } = require('duewheel/testing'), { Client } = require('duewheel')
      new TestScheduler().schedule({ type: 'a', jobId: Client.name }).then(({ jobId }) => console.log(jobId))`
    expect(await run(project, 'node', '-e', required)).toBe('Client\n')

    await expectReadmeProgramRuns(scriptless, here)
    await expectBundledClientRuns(scriptless, here)
  })
})

async function expectBundledClientRuns(project, here) {
  const contents = here(`import { Client } from 'duewheel'
    const client = new Client({ brokers: 'localhost:9092' })
    client.schedule({ jobId: 'bundled', type: 'later', delay: '1h' }, { wait: true })
      .then(() => client.get('bundled')).then(({ status }) => console.log(status)).finally(() => client.close())`)
  // Outside the project, so that the bundle can find no package.
  const outfile = join(scratch, 'bundle.js')
  const { warnings } = buildSync({ stdin: { contents, resolveDir: project }, bundle: true, platform: 'node', outfile })
  expect(warnings).toEqual([])
  expect(await run(scratch, 'node', outfile)).toBe('PENDING\n')
}
