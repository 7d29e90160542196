import { readdirSync, readFileSync } from 'node:fs'
import { packagePath } from '../../src/support/package-files'

const docs = readdirSync(packagePath('docs'), { recursive: true }).map((name) => `docs/${name}`)

export const PAGES = ['README.md', 'CONTRIBUTING.md', ...docs]
  .filter((name) => name.endsWith('.md'))
  .map((name) => ({ name, text: readFileSync(packagePath(name), 'utf8') }))
