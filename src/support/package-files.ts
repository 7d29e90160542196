import { readFileSync } from 'node:fs'
import { join } from 'node:path'

/** A file that ships in the package. This module is as deep in src/ as it is in dist/. */
export function packagePath(path: string): string {
  return join(__dirname, '..', '..', path)
}

export function readPackageJson(path: string): unknown {
  return JSON.parse(readFileSync(packagePath(path), 'utf8'))
}

export const PACKAGE = readPackageJson('package.json') as { version: string; description: string }
