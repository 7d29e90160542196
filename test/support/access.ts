import { renameSync, writeFileSync } from 'node:fs'
import { sha256Of } from '../../src/access/caller'
import { http } from './deployment'

export const tokenOf = (name) => `hidden-${name}`

/** Writes the deployment's access file in one go, and returns its path. `callers` has each name's role and types. */
export function writeAccess(deployment, callers, more = {}) {
  const path = `${deployment.dataDir('access')}.json`
  const tokens = Object.entries(callers).map(([name, grant]) => ({ name, sha256: sha256Of(tokenOf(name)), ...grant }))
  writeFileSync(`${path}.new`, JSON.stringify({ tokens, ...more }, null, 1))
  renameSync(`${path}.new`, path)
  return path
}

/** Makes requests with that caller's token. */
export const callerAt = (server, name) => (method, path, body, headers) =>
  http(server, method, path, body, { token: tokenOf(name), headers })
