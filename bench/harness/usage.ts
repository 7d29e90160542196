import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { cpus } from 'node:os'
import { join } from 'node:path'

// What processes use. Without Linux's /proc, their own CPU and memory come out as NaN.

const MICROS_PER_TICK = 10_000

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0)
const readProc = (pid, file) => (existsSync('/proc/self') ? readFileSync(`/proc/${pid}/${file}`, 'utf8') : '')

/** Of a process and its children, living or ended. PostgreSQL has a child for each connection. */
export function cpuMicros(pid) {
  // The benchmark is the client, and its children are all the rest.
  if (pid === process.pid) return sum(Object.values(process.cpuUsage()))
  const ticks = readProc(pid, 'stat').split(') ').at(-1).split(' ').slice(11, 15).map(Number)
  const children = readProc(pid, `task/${pid}/children`).match(/\d+/g) ?? []
  return ticks.length > 0 ? sum(ticks) * MICROS_PER_TICK + sum(children.map(childMicros)) : NaN
}

/** A child can end between the list and the read. */
function childMicros(pid) {
  try {
    return cpuMicros(pid)
  } catch {
    return 0
  }
}

const machineMicros = () => sum(cpus().map(({ times }) => times.user + times.nice + times.sys + times.irq)) * 1000

/** What has crossed the loopback interface. Unlike CPU time, this does not swing with the machine's speed. */
function loopbackTraffic() {
  const [, bytes, packets] = /lo:\s*(\d+)\s+(\d+)/.exec(readProc('self', 'net/dev')) ?? []
  return { 'network bytes': Number(bytes), 'network packets': Number(packets) }
}

/**
 * Starts counting. The result gives what each job has cost since then: the machine, its network, and each name in `pids`,
 * which has a process id or a list of them.
 */
export function meterCosts(pids) {
  const read = () => ({
    'CPU of the machine, µs': machineMicros(),
    ...Object.fromEntries(
      Object.entries(pids).map(([name, pid]) => [`CPU of ${name}, µs`, sum([pid].flat().map(cpuMicros))]),
    ),
    ...loopbackTraffic(),
  })
  const before = read()
  return (jobs) =>
    Object.fromEntries(Object.entries(read()).map(([name, total]) => [name, (total - before[name]) / jobs]))
}

export const peakMemoryMib = ({ pid }) => /VmHWM:\s*(\d+)/.exec(readProc(pid, 'status'))?.[1] / 1024

/** The size of the files under a directory whose paths pass the test. A file may be deleted meanwhile. */
export function diskBytes(directory, isWanted = () => true) {
  return readdirSync(directory, { recursive: true })
    .filter(isWanted)
    .reduce((sum, path) => sum + (statSync(join(directory, path), { throwIfNoEntry: false })?.size ?? 0), 0)
}
