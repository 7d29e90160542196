import { spawn } from 'node:child_process'

// Runs a command, and kills it when this process's stdin closes. The operating system closes stdin when our parent
// dies, even by `kill -9`, so no JVM is ever left behind.

const [command = '', ...args] = process.argv.slice(2)
const child = spawn(command, args, { stdio: ['ignore', 'inherit', 'inherit'] })
child.on('spawn', () => process.send?.(child.pid))
child.on('error', () => process.exit(127))
child.on('exit', (code) => process.exit(code ?? 1))

process.stdin.on('close', () => child.kill('SIGKILL')).resume()
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP'] as const) process.on(signal, () => child.kill('SIGTERM'))
