import { execFileSync } from 'node:child_process'
import { chownSync } from 'node:fs'
import { Pool } from 'pg'
import { until } from '../harness/rig'

/** All the data fits in memory, and no checkpoint falls inside a run. Commits are synced, as they are by default. */
const SETTINGS = {
  listen_addresses: '127.0.0.1',
  unix_socket_directories: '',
  shared_buffers: '2GB',
  work_mem: '64MB',
  max_wal_size: '8GB',
  random_page_cost: 1.1,
  jit: 'off',
}
const NOBODY = 65534

export const urlOf = (port) => `postgres://bench@127.0.0.1:${port}/postgres`

export async function startPostgres(rig, directory, port) {
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {}
  if (user.uid) chownSync(directory, user.uid, user.gid)
  const options = { ...user, cwd: directory, stdio: 'ignore' }
  execFileSync(
    'initdb',
    ['--pgdata=.', '--username=bench', '--auth=trust', '--encoding=UTF8', '--no-locale', '--no-sync'],
    options,
  )
  const flags = Object.entries({ ...SETTINGS, port }).map(([name, value]) => `--${name}=${value}`)
  const server = rig.spawn('postgres', ['-D', '.', ...flags], options)
  const pool = new Pool({ connectionString: urlOf(port) })
  await until('PostgreSQL serves', () => pool.query('select'))
  await pool.end()
  return server
}

/** What a peer's client needs to know about its table of jobs. `isOpen` is SQL that picks the unfinished ones. */
export function watchTable(port, table, isOpen) {
  const pool = new Pool({ connectionString: urlOf(port) })
  return {
    // Jobs that were scheduled long ahead would have had this from the background processes.
    tidy: () => pool.query(`vacuum analyze ${table}`).then(() => pool.query('checkpoint')),
    isDrained: async () => (await pool.query(`select from ${table} where ${isOpen} limit 1`)).rowCount === 0,
    close: () => pool.end(),
  }
}
