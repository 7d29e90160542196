import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import ts from 'typescript'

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
