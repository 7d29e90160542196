import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import ts from 'typescript'
import { camelCase } from '../../src/client/views'
import { COMMAND_FIELD_NAMES, commandSchema } from '../../src/model/command'
import { JOB_FIELD_LIST } from '../../src/model/job-fields'
import { packagePath, readPackageJson } from '../../src/support/package-files'

const ENTRIES = ['index', 'testing/index'].map((name) => join(__dirname, `../../dist/${name}.d.ts`))
const USE = `
import { Client, Worker } from 'duewheel'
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
`

// Inside the package, so that it finds the package by its name.
const directory = mkdtempSync(join(__dirname, '../../dist/use-'))
const files = ['use.mts', 'use.cts'].map((name) => join(directory, name))
for (const file of files) writeFileSync(file, USE)
const program = ts.createProgram([...ENTRIES, ...files], {
  strict: true,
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
  expect(faulty).toEqual(USE.split('\n').filter((line) => line.endsWith('// wrong')))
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
  const stored = readPackageJson('schemas/state/job.avsc').fields.find(({ name }) => name === 'definition').type
  const manual = readFileSync(packagePath('docs/protocol.md'), 'utf8')

  expect(namesIn(readPackageJson('schemas/command.avsc')).sort()).toEqual([...COMMAND_FIELD_NAMES, 'reset'].sort())
  expect(namesIn(stored).sort()).toEqual(JOB_FIELD_LIST.map(({ property }) => property).sort())
  expect(membersOf('JobChanges')).toEqual(expect.arrayContaining(JOB_FIELD_LIST.map(({ name }) => camelCase(name))))
  expect(JOB_FIELD_LIST.filter(({ name }) => !manual.includes(`\`${name}\``))).toEqual([])
})
