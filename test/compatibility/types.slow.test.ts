import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import ts from 'typescript'
import { camelCase } from '../../src/client/from-wire'
import { COMMAND_FIELD_NAMES, commandSchema } from '../../src/model/command'
import { JOB_FIELD_LIST } from '../../src/model/job-fields'
import { packagePath, readPackageJson } from '../../src/support/package-files'
import { PAGES } from './manual'

const ENTRIES = ['index', 'testing/index', 'server/index'].map((name) => join(__dirname, `../../dist/${name}.d.ts`))
const USE = `
import { Client, type Handlers, type JobAttempt, type JobChanges, type JobType, type NewJob, snooze, Worker, type WorkerOptions } from 'duewheel'
import { z } from 'zod'
import { TestScheduler } from 'duewheel/testing'
type Jobs = { email: { to: string }; ping: undefined }
const client = new Client<Jobs>({ brokers: '' })
void client.schedule({ type: 'email', payload: { to: '' } })
void client.schedule({ type: 'ping' })
client.record({ op: 'cancel', jobId: '' })
void client.get('').then((job) => job?.type === 'email' && job.payload.to.length)
new Worker<Jobs>({ brokers: '', handlers: { email: ({ payload }) => payload.to.length } })
void client.schedule({ type: 'email', payload: { to: 1 } }) // wrong
void client.schedule({ type: 'email' }) // wrong
client.record({ type: 'other' }) // wrong
new TestScheduler<Jobs>({ handlers: { email: ({ payload }) => payload.from } }) // wrong

const plain: Handlers<Jobs> = { email: ({ payload }) => payload.to }
new Worker<Jobs>({ brokers: '', handlers: plain })
new Worker({ brokers: '', handlers: plain })
new Worker({ brokers: '', handlers: {} as Handlers })
new Worker({ brokers: '', handlers: { email: (job: JobAttempt<{ to: string }>) => job.payload.to } })
void client.update('', {} as JobChanges)
void client.schedule({ type: 'ping' }).then(async ({ jobId }) => (jobId = (await client.schedule({ type: 'email', payload: { to: '' } })).jobId))
void client.schedule({} as NewJob<Jobs>)
void client.schedule({ type: 'own', target: { topic: '' } })
export const add = <Any,>(generic: Client<Any>, job: NewJob<Any>): Promise<{ jobId: string }> => generic.schedule(job)
export const testOf = <Any,>(handlers: Handlers<Any>) => new TestScheduler<Any>({ handlers })
export const optionsOf = <Any,>(handlers: Handlers<Any>): WorkerOptions<Any> => ({ brokers: '', handlers })
export const workerOf = <Any,>(handlers: Handlers<Any>) => new Worker<Any>({ brokers: '', handlers })

new Worker({ brokers: '', handlers: { greet: (job) => job.payload.name } })
void client.schedule({ type: 'ping', op: 'create' })
void client.schedule({ type: 'ping', dealy: '1s' }) // wrong
void client.update('', { type: 'email', payload: { to: '' } })
void client.update('', { type: 'emial', payload: 42 }) // wrong
void client.update('', { type: 'email', payload: 42 }) // wrong

const Order = z.object({ at: z.string().transform((text) => new Date(text)) })
type Shop = { order: JobType<typeof Order, { id: number }>; index: JobType<{ id: string }, void> }
const shop = new Client<Shop>({ brokers: '' })
void shop.schedule({ type: 'order', payload: { at: '' } }).then(({ jobId }) => shop.result(jobId)).then(({ id }) => id.toFixed())
void shop.schedule({ type: 'order', payload: { at: '' } }, { wait: true }).then(({ outcome }) => outcome === 'created')
void shop.result('').then((result): string => result) // wrong
export const guessed: Promise<string> = shop.result('') // wrong
void new TestScheduler<Shop>({}).result<'order'>('').then(({ id }) => id.toFixed())
void shop.result<'index'>('').then((result): null => result)
void shop.result('').then((result) => result?.id)
void shop.result('').then((result) => result.id) // wrong
void shop.schedule({ type: 'order', payload: { at: new Date() } }) // wrong
void shop.schedule({ type: 'index', payload: { id: '' } }).then(({ outcome }) => outcome) // wrong
new Worker<Shop>({ brokers: '', handlers: { order: { schema: Order, handle: ({ payload }) => ({ id: payload.at.getTime() }) } } })
new Worker<Shop>({ brokers: '', handlers: { order: { schema: Order, handle: async () => snooze('1s') } } })
new Worker<Shop>({ brokers: '', handlers: { index: { batch: { size: 2 }, handle: async (jobs) => void jobs[0]?.payload.id } } })
new Worker<Shop>({ brokers: '', handlers: { order: { schema: Order, batch: { size: 2 }, handle: (jobs) => jobs.map(() => ({ id: 1 })) } } })
new Worker<Shop>({ brokers: '', handlers: { order: { schema: Order, batch: { size: 2 }, handle: (jobs) => Promise.allSettled(jobs.map(async () => ({ id: 1 }))) } } })
new Worker<Shop>({ brokers: '', handlers: { index: ({ payload }) => void payload.id.length } })
new Worker<Shop>({ brokers: '', handlers: { order: { schema: Order, handle: () => ({ id: '' }) } } }) // wrong
new Worker<Shop>({ brokers: '', handlers: { order: ({ payload }) => ({ id: payload.at.getTime() }) } }) // wrong
new Worker<Shop>({ brokers: '', handlers: { index: ({ payload }) => payload.id } }) // wrong
new Worker<Shop>({ brokers: '', handlers: { index: { batch: { size: 2 }, handle: (jobs) => void jobs[0]?.payload.di } } }) // wrong
new Worker({ brokers: '', handlers: { index: { batch: { size: 2 }, handle: (jobs) => jobs.map((job) => job.payload.id) } } })
new Worker({ brokers: '', handlers: { index: { batch: { size: 2 }, handle: (jobs: JobAttempt<number>[]) => jobs.map((job) => job.payload) } } })
void new TestScheduler({ handlers: { greet: (job) => job.payload.name } }).schedule({ type: 'greet', payload: { name: '' } })
new Worker({ brokers: '', handlers: { order: { schema: Order, handle: ({ payload }) => payload.at.getTime() }, ping: () => 1 } })
new Worker({ brokers: '', handlers: { order: { schema: Order, handle: ({ payload }) => payload.when } } }) // wrong
`

// Inside the package, so that it finds the package by its name.
const directory = mkdtempSync(join(__dirname, '../../dist/use-'))
const files = ['use.mts', 'use.cts'].map((name) => join(directory, name))
for (const file of files) writeFileSync(file, USE)
/** In the manual, a block that imports from duewheel is a whole program. It must pass as TypeScript too, unless it has JSDoc types. */
const programs = PAGES.flatMap(({ name: page, text }) =>
  Array.from(text.matchAll(/^```[jt]s\n(.*?)^```/gms), ([, code]) => code)
    .filter((code) => /from 'duewheel/.test(code))
    .map((code, index) => {
      const file = join(directory, `${basename(page, '.md')}-${index + 1}.${code.includes('/** @') ? 'mjs' : 'mts'}`)
      writeFileSync(file, code)
      return file
    }),
)
const program = ts.createProgram([...ENTRIES, ...files, ...programs], {
  strict: true,
  allowJs: true,
  checkJs: true,
  noEmit: true,
  module: ts.ModuleKind.Node16,
  skipLibCheck: true,
  types: ['node'],
})
rmSync(directory, { recursive: true })

test.each(files.map((file) => [file.slice(-4), file]))('payloads are typed in a %s file', (_, path) => {
  const file = program.getSourceFile(path)
  const faulty = program
    .getSemanticDiagnostics(file)
    .map(({ start }) => USE.split('\n')[file.getLineAndCharacterOfPosition(start).line])
  expect([...new Set(faulty)]).toEqual(USE.split('\n').filter((line) => line.endsWith('// wrong')))
})

test("the manual's programs compile under strict", () => {
  const errors = programs.flatMap((path) =>
    ts
      .getPreEmitDiagnostics(program, program.getSourceFile(path))
      .map(({ messageText }) => `${basename(path)}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`),
  )
  expect([programs.length >= 3, errors]).toEqual([true, []])
})

test('every export has a doc comment', () => {
  const checker = program.getTypeChecker()
  const symbols = ENTRIES.flatMap((entry) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry))),
  )
  const bare = symbols.filter(
    (symbol) => checker.getAliasedSymbol(symbol).getDocumentationComment(checker).length === 0,
  )
  expect([symbols.length > 20, bare.map(({ name }) => name)]).toEqual([true, []])
})

test('the shipped JSON Schema of a command is up to date, by "npm run schemas"', () => {
  expect(readPackageJson('schemas/command.schema.json')).toEqual({ $schema: expect.any(String), ...commandSchema() })
})

test('each field of a job is also in the places that are written by hand', () => {
  const checker = program.getTypeChecker()
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(ENTRIES[0])))
  const membersOf = (name) =>
    checker
      .getDeclaredTypeOfSymbol(checker.getAliasedSymbol(exported.find((symbol) => symbol.name === name)))
      .getProperties()
      .map(({ name }) => name)
  const namesIn = ({ fields }) => fields.map(({ name }) => name)
  const stored = readPackageJson('schemas/state/definition.avsc')
  const manual = readFileSync(packagePath('docs/protocol.md'), 'utf8')

  expect(namesIn(readPackageJson('schemas/command.avsc')).sort()).toEqual([...COMMAND_FIELD_NAMES, 'reset'].sort())
  const derived = ['countsDays', 'keepsOldTimes', 'startZone']
  expect(namesIn(stored).sort()).toEqual([...JOB_FIELD_LIST.map(({ property }) => property), ...derived].sort())
  expect(membersOf('JobChanges')).toEqual(expect.arrayContaining(JOB_FIELD_LIST.map(({ name }) => camelCase(name))))
  expect(JOB_FIELD_LIST.filter(({ name }) => !manual.includes(`\`${name}\``))).toEqual([])
})
