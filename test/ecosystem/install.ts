import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { delimiter, join } from 'node:path'

// What the tests use beside duewheel. Each part is installed once, into the user's cache.

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'duewheel', 'ecosystem')
const CONNECT = join(__dirname, '../../docker/connect')
const COPY = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1'
const REGISTRY_VERSION = '2.3.1.Final'
const POSTGRES = '/usr/lib/postgresql'

export const run = (command, args, cwd) => execFileSync(command, args, { cwd, stdio: ['ignore', 2, 2] })

/** Installs again when the recipe changes, or when the last try was cut short. */
export function cached(name, recipe, install) {
  const directory = join(CACHE, `${name}-${createHash('sha256').update(String(recipe)).digest('hex').slice(0, 8)}`)
  if (!existsSync(join(directory, '.installed'))) {
    console.error(`Installing ${name}…`)
    rmSync(directory, { recursive: true, force: true })
    mkdirSync(CACHE, { recursive: true })
    install(directory)
    writeFileSync(join(directory, '.installed'), '')
  }
  return directory
}

const RELEASE_2 = '88e3648'

/** The directory of release 2, built from this repository's history. */
export function buildRelease2() {
  return cached('release-2', RELEASE_2, (directory) => {
    const root = join(__dirname, '../..')
    const isShallow =
      String(execFileSync('git', ['rev-parse', '--is-shallow-repository'], { cwd: root })).trim() === 'true'
    if (isShallow) run('git', ['fetch', '--unshallow'], root)
    mkdirSync(directory)
    run('git', ['archive', '--output', join(directory, 'source.tar'), RELEASE_2], root)
    run('tar', ['xf', 'source.tar'], directory)
    // Its own install scripts would compile RocksDB on Node 22 and later, although it can load the prebuilt addon.
    run('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund', '--include=dev'], directory)
    run('npm', ['run', 'build'], directory)
  })
}

export function debian(name, path) {
  if (existsSync(path)) return path
  const [command, ...args] = [...(process.getuid() === 0 ? [] : ['sudo']), 'apt-get', '-qq']
  run(command, [...args, 'update'])
  run(command, [...args, 'install', '--yes', '--no-install-recommends', name])
  return path
}

function onPath(name) {
  return process.env.PATH.split(delimiter)
    .map((directory) => join(directory, name))
    .find(existsSync)
}

export function conda(name, spec) {
  const create = (directory) =>
    run('micromamba', ['create', '--quiet', '--yes', '--prefix', directory, '--channel', 'conda-forge', spec])
  return join(cached(name, spec, create), 'bin', name)
}

/** The class path of the dependencies in the POM of that name, which is beside this file. */
function jarsOf(name, ...options) {
  const pom = join(__dirname, `${name}.xml`)
  const goal = [`${COPY}:copy-dependencies`, '-DincludeScope=runtime', ...options]
  const fetch = (directory) =>
    run('mvn', ['--quiet', '--batch-mode', '--file', pom, ...goal, `-DoutputDirectory=${directory}`])
  return join(cached(name, [readFileSync(pom), ...options], fetch), '*')
}

export const zookeeperKafkaJars = (version) => jarsOf('zookeeper-kafka', `-Dkafka.version=${version}`)

export const installed = {
  registry() {
    const artifact = `io.apicurio:apicurio-registry-app:${REGISTRY_VERSION}:tar.gz:all`
    const directory = cached('registry', artifact, (directory) => {
      mkdirSync(directory)
      run(
        'mvn',
        ['--quiet', '--batch-mode', `${COPY}:copy`, `-Dartifact=${artifact}`, '-DoutputDirectory=.'],
        directory,
      )
      run('tar', ['xzf', `apicurio-registry-app-${REGISTRY_VERSION}-all.tar.gz`], directory)
    })
    return join(directory, `apicurio-registry-app-${REGISTRY_VERSION}-runner.jar`)
  },
  connect() {
    const poms = readdirSync(join(CONNECT, 'jars')).map((name) => readFileSync(join(CONNECT, 'jars', name)))
    return cached('connect', poms, (directory) => run(join(CONNECT, 'fetch-jars'), [directory]))
  },
  kafkaTools: () => jarsOf('kafka-tools'),
  python() {
    const requirements = join(__dirname, 'requirements.txt')
    const directory = cached('python', readFileSync(requirements), (directory) => {
      run('python3', ['-m', 'venv', directory])
      run(join(directory, 'bin/pip'), [
        'install',
        '--quiet',
        '--disable-pip-version-check',
        '--requirement',
        requirements,
      ])
    })
    return join(directory, 'bin/python')
  },
  kcat: () => debian('kcat', '/usr/bin/kcat'),
  postgres: () => join(POSTGRES, readdirSync(debian('postgresql', POSTGRES)).at(-1), 'bin'),
  chromium: () => onPath('chromium') ?? debian('chromium', '/usr/bin/chromium'),
  nginx: () => onPath('nginx') ?? debian('nginx-light', '/usr/sbin/nginx'),
  promtool: () => onPath('promtool') ?? debian('prometheus', '/usr/bin/promtool'),
  jq: () => onPath('jq') ?? debian('jq', '/usr/bin/jq'),
  go: () => onPath('go') ?? conda('go', 'go-nocgo'),
  compose: () => conda('docker-compose', 'docker-compose'),
  helm: () => conda('helm', 'kubernetes-helm=4'),
  node24: () => conda('node', 'nodejs=24'),
}

export function installEcosystem() {
  for (const install of Object.values(installed)) install()
}

/** For the tests of a release, which run a Kubernetes API server. */
export const kubernetes = {
  etcd: () => conda('etcd', 'etcd=3'),
  apiServer: () => conda('kube-apiserver', 'kubernetes-server=1.34'),
  kubectl: () => conda('kubectl', 'kubernetes-client=1.34'),
  /** A Python that has models of the resources of KEDA and of the Prometheus operator. */
  python() {
    const models = ['cloudcoil-models-keda==2.20.2.1', 'cloudcoil-models-prometheus-operator==0.93.1.1']
    const directory = cached('kubernetes-models', models, (directory) => {
      run(conda('python', 'python=3.14'), ['-m', 'venv', directory])
      run(join(directory, 'bin/pip'), ['install', '--quiet', '--disable-pip-version-check', ...models])
    })
    return join(directory, 'bin/python')
  },
}

export const linters = {
  ruff: () => conda('ruff', 'ruff=0.16'),
  mypy: () => conda('mypy', 'mypy'),
  shellcheck: () => conda('shellcheck', 'shellcheck=0.11'),
  checkstyle: () => debian('checkstyle', '/usr/bin/checkstyle'),
}
