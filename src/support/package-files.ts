import { readFileSync } from 'node:fs'
import { join } from 'node:path'

// No module that `Client` imports may read these files at load time: a bundled program does not have them.

let packageInfo: { version: string; description: string } | undefined

/** The path of a file that ships in the package. The same relative path works from both src/ and dist/. */
export function packagePath(path: string): string {
  return join(__dirname, '..', '..', path)
}

export function readPackageJson(path: string): unknown {
  return JSON.parse(readFileSync(packagePath(path), 'utf8'))
}

export function readPackageInfo(): { version: string; description: string } {
  return (packageInfo ??= readPackageJson('package.json') as NonNullable<typeof packageInfo>)
}
