// Loads handlers files as `worker` and `dev` do. Each expected value is what the output of tsc gives.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { packagePath } from '../../src/support/package-files'
import { Child } from '../support/child'

const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'duewheel-typescript-')))
afterAll(() => rmSync(scratch, { recursive: true }))

const PRINT_RESULT = `require(${JSON.stringify(packagePath('dist/cli/load-handlers.js'))})
  .loadHandlers(process.argv[1])
  .then(({ handlers }) => handlers.t())
  .catch((error) => error.message)
  .then((result) => console.log(JSON.stringify(result)))`

/** What the handler `t` of the first file returns, or the error's message. */
async function resultOf(files) {
  const project = mkdtempSync(join(scratch, 'project-'))
  for (const [name, content] of Object.entries({ 'package.json': {}, ...files })) {
    mkdirSync(dirname(join(project, name)), { recursive: true })
    writeFileSync(join(project, name), typeof content === 'string' ? content : JSON.stringify(content))
  }
  const entry = join(project, Object.keys(files)[0])
  const { stdout, stderr } = await new Child(process.execPath, ['-e', PRINT_RESULT, entry]).outcome()
  expect(stderr).toBe('')
  return JSON.parse(stdout)
}

const tsconfig = (options) => ({ compilerOptions: { lib: ['es5'], ...options } })

test('a CommonJS project in the style of NestJS', async () => {
  const result = await resultOf({
    'src/handlers.ts': `
      import { Level, type Name, Repository, Size } from '@app/model'
      import settings from '../settings.json'
      const types: string[] = []
      Object.assign(Reflect, { metadata: (_: string, type: Function) => () => void types.push(type.name) })
      const Column = () => () => {}
      class Base { constructor() { Object.assign(this, { level: 'kept' }) } }
      class Row extends Base {
        @Column() level!: Level
        @Column() name?: Name
        @Column() repository?: Repository
      }
      export default { t: async () => [types, { ...new Row() }, Size.Large, Ambient.One, settings.n, (await import('./jobs/' + 'late')).late] }`,
    'src/model/index.ts': `export enum Level { Low = 'low' }
      export const enum Size { Large = 3 }
      export type Name = string
      export class Repository {}`,
    'src/jobs/late.ts': `import { Level } from '@app/model'; export const late: string = Level.Low`,
    'src/ambient.d.ts': 'declare const enum Ambient { One = 1 }',
    'src/unused.ts': 'this is no code(',
    'settings.json': { n: 7 },
    'base.json': tsconfig({
      target: 'es2021',
      module: 'commonjs',
      experimentalDecorators: true,
      emitDecoratorMetadata: true,
    }),
    'tsconfig.json': `{ "extends": "./base.json", // Comments are allowed.
      "compilerOptions": { "paths": { "@app/*": ["./src/*"] }, "esModuleInterop": true, "resolveJsonModule": true, "outDir": "dist", "noEmit": true } }`,
  })
  expect(result).toEqual([['String', 'String', 'Repository'], { level: 'kept' }, 3, 1, 7, 'low'])
})

test('an ES module project, with standard decorators, JSX and a CommonJS file', async () => {
  const result = await resultOf({
    'handlers.ts': `
      import { page, Props } from '#app/index.js'
      import { folder } from './old.cjs'
      import deep from 'library/deep'
      const negated = (method: () => number, _: unknown) => () => -method()
      class Price { note?: string; @negated get() { return 4 } }
      const awaited = await Promise.resolve(import.meta.url.slice(-11))
      export default { t: () => [page({ to: 'Ada' } as Props), new Price().get(), Object.keys(new Price()), awaited, folder, deep] }`,
    'src/index.ts': `export { page, Props } from './page.js'`,
    'src/page.tsx': 'export interface Props { to: string }\nexport const page = ({ to }: Props) => <p>{to}</p>',
    'old.cts': 'export const folder: string = typeof __dirname',
    'node_modules/library/deep.js': 'module.exports = "deep"',
    'node_modules/view/jsx-runtime.js': 'exports.jsx = (tag, { children }) => `${tag}:${children}`',
    'package.json': { type: 'module', imports: { '#app/*': './dist/src/*' } },
    'tsconfig.json': { files: [], references: [{ path: './tsconfig.app.json' }] },
    'tsconfig.app.json': tsconfig({
      target: 'esnext',
      module: 'nodenext',
      jsx: 'react-jsx',
      jsxImportSource: 'view',
      rootDir: '.',
      outDir: 'dist',
    }),
  })
  expect(result).toEqual(['p:Ada', -4, ['note'], 'handlers.ts', 'string', 'deep'])
})

test('a project for a bundler, with JavaScript in it, and a package that is TypeScript', async () => {
  const result = await resultOf({
    'handlers.ts': `
      import { plain } from '@/plain'
      import { shared } from 'shared'
      export default { t: async () => [plain, shared, typeof __dirname, (await import('./lazy')).default, new Error().stack!.match(/\\w+\\.ts:\\d+/)![0]] }`,
    'plain.js': `export { default as plain } from './lazy'`,
    'lazy.ts': `export default 'lazy' as string`,
    'node_modules/shared/package.json': { type: 'module', exports: './index.ts' },
    'node_modules/shared/index.ts': `export * from './inner.js'`,
    'node_modules/shared/inner.ts': `export const shared: number = 5`,
    'tsconfig.json': tsconfig({
      target: 'es2017',
      module: 'esnext',
      moduleResolution: 'bundler',
      allowJs: true,
      paths: { '@/*': ['./*'] },
    }),
  })
  expect(result).toEqual(['lazy', 5, 'string', 'lazy', 'handlers.ts:4'])
})

test('with no tsconfig, a file may await at its top level', async () => {
  const files = {
    'handlers.ts': `import data from './data.json'; import { n } from './n'; export default { t: () => n + data.n }`,
    'n.ts': 'export const n: number = await Promise.resolve(2)',
    'data.json': { n: 1 },
  }
  expect(await resultOf(files)).toBe(3)
})

test.each([
  [{ 'handlers.ts': `import './other'`, 'other.ts': '\nconst = 1', 'tsconfig.json': tsconfig() }, /other\.ts:2: /],
  [{ 'handlers.ts': '', 'tsconfig.json': { extends: './missing.json' } }, /tsconfig\.json: .*missing\.json/],
])('an error names its file: %#', async (files, message) => {
  expect(await resultOf(files)).toMatch(message)
})
