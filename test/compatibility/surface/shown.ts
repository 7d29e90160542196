import { readdirSync, readFileSync } from 'node:fs'
import { packagePath } from '../../../src/support/package-files'
import { PAGES } from '../manual'

const FOR_CONTRIBUTORS = ['CONTRIBUTING.md', 'docs/architecture.md', 'docs/performance.md']

const examples = readdirSync(packagePath('examples'), { recursive: true })
  .filter((name) => /\.(mjs|py)$/.test(name))
  .map((name) => readFileSync(packagePath(`examples/${name}`), 'utf8'))
const code = PAGES.filter(({ name }) => !FOR_CONTRIBUTORS.includes(name)).flatMap(
  ({ text }) => text.match(/```.*?```|`[^`\n]+`/gs) ?? [],
)

/** The manual gives a field's name once, for the protocol's snake_case and the library's camelCase. */
const spelling = (name) => name.replaceAll(/_([a-z])/g, (_, letter) => letter.toUpperCase())
const wordsOf = (text) => text.match(/--[\w-]+|\w+/g)?.map(spelling) ?? []
const WORDS = new Set([...code, ...examples].flatMap(wordsOf))

/** Whether the user's manual has that name in its code, or an example has. */
export const isInManual = (name) => wordsOf(String(name)).every((word) => WORDS.has(word))
