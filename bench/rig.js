const { execFileSync, spawn } = require('node:child_process')
const { once } = require('node:events')
const { existsSync, mkdtempSync, readFileSync, rmSync } = require('node:fs')
const { tmpdir } = require('node:os')
const { join } = require('node:path')
const { setTimeout: sleep } = require('node:timers/promises')
const { LocalKafka } = require('../dist/local/local-kafka')
const { freePorts } = require('../dist/local/ports')

const CLI = require.resolve('../dist/cli/main')
const CLOCK_TICKS_PER_SECOND = 100

/** A real broker, and servers and workers as separate processes with their default settings. */
class Rig {
  directory = mkdtempSync(join(tmpdir(), 'duewheel-bench-'))
  children = new Set()

  async start(profile) {
    process.on('exit', () => {
      for (const child of this.children) child.kill('SIGKILL')
      rmSync(this.directory, { recursive: true, force: true, maxRetries: 5 })
    })
    process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143))
    this.profile = profile
    this.kafka = await LocalKafka.start({ directory: this.directory, heapMib: 1024 })
    return this
  }

  async server(namespace) {
    const [port] = await freePorts(1)
    const child = this.run(
      'server',
      namespace,
      '--port',
      port,
      '--data-dir',
      join(this.directory, `${namespace}-${port}`),
    )
    const isReady = () =>
      fetch(`http://127.0.0.1:${port}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      )
    while (!(await isReady())) await sleep(100)
    return child
  }

  worker(namespace, concurrency) {
    return this.run('worker', namespace, '--concurrency', concurrency, require.resolve('./handlers'))
  }

  run(command, namespace, ...args) {
    const profiling = this.profile
      ? ['--cpu-prof', `--cpu-prof-dir=${join(this.profile, `${namespace}-${command}`)}`]
      : []
    const child = spawn(
      process.execPath,
      [...profiling, CLI, command, '--brokers', this.kafka.brokers, '--namespace', namespace, ...args],
      { stdio: ['ignore', 'ignore', 'pipe'] },
    )
    child.stderr.on('data', (lines) => /^(?!\{"level":"info")./m.test(lines) && process.stderr.write(lines))
    child.on('exit', (code) => {
      if (this.children.delete(child)) throw new Error(`the ${command} exited by itself, with ${code}`)
    })
    this.children.add(child)
    return child
  }

  async stop(child) {
    this.children.delete(child)
    child.kill()
    await once(child, 'exit')
  }
}

/** CPU seconds so far, and the most memory that the process has had. Without /proc, it is the memory just now. */
function usageOf(pid) {
  if (!existsSync('/proc/self/stat')) {
    const [time, kib] = execFileSync('ps', ['-o', 'time=,rss=', '-p', String(pid)], { encoding: 'utf8' })
      .trim()
      .split(/\s+/)
    return { cpuSeconds: time.split(':').reduce((sum, part) => sum * 60 + Number(part), 0), peakMib: kib / 1024 }
  }
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')
  const [, peakKib] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))
  return { cpuSeconds: (Number(fields[11]) + Number(fields[12])) / CLOCK_TICKS_PER_SECOND, peakMib: peakKib / 1024 }
}

module.exports = { Rig, usageOf }
