import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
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

const NODE_24 = dirname(installed.node24())
const NPM_12 = join(scratch, 'npm-12')

/** Node 24, npm 12 and no compiler, and nothing from the npm that runs these tests. */
const env = {
  ...Object.fromEntries(
    Object.keys(process.env).flatMap((name) =>
      /^npm_(?!config_(registry|userconfig|cache))/.test(name) ? [[name, undefined]] : [],
    ),
  ),
  PATH: [join(NPM_12, 'node_modules/.bin'), NODE_24, process.env.PATH].join(delimiter),
  npm_config_audit: 'false',
  CC: 'false',
  CXX: 'false',
}
const start = (cwd, command, ...args) => new Child(command, args, { cwd, env })
const run = (...args) => start(...args).output()

const blocksOf = (page, language) =>
  Array.from(readFileSync(join(ROOT, page), 'utf8').matchAll(/```(\w+)\n(.*?)```/gs)).flatMap(([, name, code]) =>
    name === language ? code : [],
  )

/** The shell commands on a page of the manual that mention a word. */
const manualCommands = (page, word) =>
  blocksOf(page, 'sh')
    .filter((code) => code.includes(word))
    .join('')

async function pack() {
  const destination = join(scratch, 'duewheel')
  mkdirSync(destination)
  await run(ROOT, 'npm', 'pack', '--ignore-scripts', '--pack-destination', destination)
  return join(destination, readdirSync(destination)[0])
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
  await run(scratch, 'npm', 'install', '--no-audit', '--no-fund', '--prefix', NPM_12, 'npm@12')
  expect(await run(scratch, 'npm', '--version')).toMatch(/^12\./)
  ;[tarball, repository] = await Promise.all([pack(), commitWorkingTree()])
})

async function install(name, commands) {
  const project = join(scratch, name)
  mkdirSync(project)
  writeFileSync(join(project, 'package.json'), '{}')
  await run(project, 'sh', '-ec', commands)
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
  writeFileSync(join(project, 'hello.mjs'), here(blocksOf('README.md', 'js')[0]))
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
  const commands = manualCommands('docs/installing.md', 'GIT_URL').replace(
    'GIT_URL',
    `git+${pathToFileURL(repository)}`,
  )
  const project = await install('from-git', commands)
  await withDev(project, NPX_DEV, (here) => expectReadmeProgramRuns(project, here))
})

test('installed from npm pack, it runs the README’s commands, and serves libraries that lack RocksDB', async () => {
  const [project, scriptless] = await Promise.all([
    install('from-pack', manualCommands('README.md', '.tgz')),
    install('scriptless', `npm install --ignore-scripts ${tarball}`),
  ])
  expect(['jest', 'duewheel/test'].filter((path) => existsSync(join(project, 'node_modules', path)))).toEqual([])
  // This is how npm leaves a machine on which RocksDB could not be compiled.
  rmSync(join(scriptless, 'node_modules/rocksdb'), { recursive: true })
  const server = await start(scriptless, 'node_modules/.bin/duewheel', 'server', '--brokers', '127.0.0.1:1').outcome()
  expect(server).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: a server needs RocksDB.*\n$/) })

  await withDev(project, NPX_DEV, async (here) => {
    const commands = manualCommands('README.md', 'invoice-42')
    const script = `export DUEWHEEL_URL=http://localhost:7420\n${commands}`
    expect(await run(project, 'sh', '-ec', here(script))).toMatch(/"status":"PENDING".*Cancelled invoice-42/s)

    const required = `const { TestScheduler } = require('duewheel/testing'), { Client } = require('duewheel')
      new TestScheduler().schedule({ type: 'a', jobId: Client.name }).then(({ jobId }) => console.log(jobId))`
    expect(await run(project, 'node', '-e', required)).toBe('Client\n')

    writeFileSync(join(project, 'handlers.ts'), `enum Word { Hi = 'hi' }\nexport default { typed: () => Word.Hi }`)
    const worker = start(
      project,
      'node_modules/.bin/duewheel',
      'worker',
      '--brokers',
      here('localhost:9092'),
      'handlers.ts',
    )
    const schedule = here('npx --no -- duewheel schedule typed --wait --url http://localhost:7420')
    expect(await run(project, 'sh', '-c', schedule).finally(() => worker.kill())).toBe('"hi"\n')

    await expectReadmeProgramRuns(scriptless, here)
    await expectBundledClientRuns(scriptless, here)
  })
})

test('an npm that runs install scripts keeps the prebuilt RocksDB, and compiles nothing', async () => {
  const project = await install('with-scripts', `npm install --dangerously-allow-all-scripts ${tarball}`)
  await run(project, 'node', 'node_modules/duewheel/dist/store/addon.js')
})

test('where RocksDB is not prebuilt, the commands that the server names start its build', async () => {
  const project = await install('not-prebuilt', `npm install ${tarball}`)
  rmSync(join(project, 'node_modules/rocksdb/prebuilds'), { recursive: true })
  const commands = manualCommands('docs/installing.md', 'rocksdb')
  const { stderr } = await start(project, 'node_modules/.bin/duewheel', 'server', '--brokers', '127.0.0.1:1').outcome()
  for (const command of commands.match(/npm .*/g)) expect(stderr).toContain(`"${command}"`)

  // A real build takes many minutes, so this stands in for node-gyp.
  writeFileSync(join(project, 'node_modules/.bin/node-gyp'), '#!/bin/sh\necho "$@" > built', { mode: 0o755 })
  await run(project, 'sh', '-ec', commands)
  expect(readFileSync(join(project, 'node_modules/rocksdb/built'), 'utf8')).toBe('rebuild\n')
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
