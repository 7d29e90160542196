import { existsSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { packagePath } from '../../src/support/package-files'
import { Child } from '../support/child'
import { PAGES } from './manual'

const prose = (text) => text.replaceAll(/^ *```.*?^ *```/gms, '')
const anchorsOf = (path) =>
  Array.from(prose(readFileSync(path, 'utf8')).matchAll(/^#+ (.*)/gm), ([, title]) =>
    title
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

test('every link leads to a file and a heading', () => {
  const broken = PAGES.flatMap(({ name, text }) =>
    Array.from(prose(text).matchAll(/]\(([^)#]*)#?([^)]*)\)/g)).flatMap(([link, file, anchor]) => {
      const path = packagePath(file ? join(dirname(name), file) : name)
      return existsSync(path) && (!anchor || anchorsOf(path).includes(anchor)) ? [] : `${name}: ${link}`
    }),
  )
  expect(broken).toEqual([])
})

test('no table has an empty cell', () => {
  expect(PAGES.flatMap(({ name, text }) => (/\| +\|/.test(prose(text)) ? name : []))).toEqual([])
})

const shown = PAGES.flatMap(({ name, text }) =>
  Array.from(text.matchAll(/```js\n(import [^]*?)```\n\n(?:```text\n([^]*?)```)?/g)).flatMap(([, code, output]) =>
    output ? { name, code, output } : [],
  ),
)

test.each(shown)('the program in $name prints what the page shows', async ({ code, output }) => {
  const program = new Child(process.execPath, ['--input-type=module', '--eval', code], { cwd: packagePath('.') })
  expect(await program.output()).toBe(output)
})
