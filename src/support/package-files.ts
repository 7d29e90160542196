import { readFileSync } from 'node:fs'
import { join } from 'node:path'

// Nothing may read these files while it loads: a program that bundles `Client` does not have them.

let packageInfo: { version: string; description: string } | undefined

/** A file that ships in the package. This module is as deep in src/ as it is in dist/. */
export function packagePath(path: string): string {
  return join(__dirname, '..', '..', path)
}

export function readPackageJson(path: string): unknown {
  return JSON.parse(readFileSync(packagePath(path), 'utf8'))
}

export function readPackageInfo(): { version: string; description: string } {
  return (packageInfo ??= readPackageJson('package.json') as NonNullable<typeof packageInfo>)
}
