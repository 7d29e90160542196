import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { cpus } from 'node:os'
import { join } from 'node:path'

// What processes use. Without Linux's /proc, their own CPU and memory come out as NaN.

const MICROS_PER_TICK = 10_000

const readProc = (pid, file) => (existsSync('/proc/self') ? readFileSync(`/proc/${pid}/${file}`, 'utf8') : '')

export function cpuMicros(pid) {
  const fields = readProc(pid, 'stat').split(') ').at(-1).split(' ')
  return (Number(fields[11]) + Number(fields[12])) * MICROS_PER_TICK
}

const machineMicros = () =>
  cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0) * 1000

/** What has crossed the loopback interface. Unlike CPU time, this does not swing with the machine's speed. */
function loopbackTraffic() {
  const [, bytes, packets] = /lo:\s*(\d+)\s+(\d+)/.exec(readProc('self', 'net/dev')) ?? []
  return { 'network bytes': Number(bytes), 'network packets': Number(packets) }
}

/** Starts counting. The result gives what each job has cost since then: these processes, the machine and its network. */
export function meterCosts(pids) {
  const read = () => ({
    'CPU of the machine, µs': machineMicros(),
    ...Object.fromEntries(Object.entries(pids).map(([name, pid]) => [`CPU of ${name}, µs`, cpuMicros(pid)])),
    ...loopbackTraffic(),
  })
  const before = read()
  return (jobs) =>
    Object.fromEntries(Object.entries(read()).map(([name, total]) => [name, (total - before[name]) / jobs]))
}

const statusMib = (pid, field) => new RegExp(`${field}:\\s*(\\d+)`).exec(readProc(pid, 'status'))?.[1] / 1024
export const memoryMib = ({ pid }) => statusMib(pid, 'VmRSS')
export const peakMemoryMib = ({ pid }) => statusMib(pid, 'VmHWM')

/** The size of the files under a directory whose paths pass the test. A file may be deleted meanwhile. */
export function diskBytes(directory, isWanted = () => true) {
  return readdirSync(directory, { recursive: true })
    .filter(isWanted)
    .reduce((sum, path) => sum + (statSync(join(directory, path), { throwIfNoEntry: false })?.size ?? 0), 0)
}
