// How the command line turns files into text. These need no server.
import { CliProcess } from '../support/cli-process'

const CSV = 'id,type,payload\r\na,t,"Zoë’s\r\n€5"\r\n'
const WINDOWS_1252 = Buffer.from(CSV.replace('’', '\x92').replace('€', '\x80'), 'latin1')
const utf16 = (text) => Buffer.from(text, 'utf16le')

const run = (args, input) => new CliProcess(args, { input }).outcome()
const dryRun = (input, ...flags) => run(['import', '-', '--dry-run', '--json', ...flags], input)

test.each([
  ['UTF-8 with a mark, which overrides --encoding', `\ufeff${CSV}`, ['--encoding', 'windows-1252']],
  ['UTF-16 with a mark and CR line ends', utf16(`\ufeff${CSV.replaceAll('\n', '')}`), []],
  ['Windows-1252', WINDOWS_1252, ['--encoding', 'windows-1252']],
])('a file in %s is read', async (_, input, flags) => {
  expect(JSON.parse((await dryRun(input, ...flags)).stdout).payload).toBe('Zoë’s\n€5')
})

test('a line end that is split between two reads counts once', async () => {
  // Whatever the size of a read, one of the two runs of line ends has a CR at its end.
  const blank = '\r\n'.repeat(40_000)
  expect((await dryRun(`{"type":"t"}${blank} ${blank}{}`)).stderr).toMatch(/^line 80001: /)
})

test.each([
  [['import', '-', '--dry-run'], WINDOWS_1252, /line 2: .*--encoding/],
  [['import', '-', '--dry-run'], utf16(CSV), /line 1: .*--encoding/],
  [['import', '-', '--dry-run'], 'PK\x03\x04', /save it as CSV/],
  [['apply', '-'], Buffer.from('jobs:\n- {id: Zoë, type: t}', 'latin1'), /line 2: .*--encoding/],
  [['schedule', 't', '-'], Buffer.from('"Zoë"', 'latin1'), /stdin cannot be read: line 1: .*--encoding/],
])('%j names the cause of what it cannot read safely: %#', async (args, input, message) => {
  const { code, stderr } = await run(args, input)
  expect(stderr).toMatch(message)
  expect(code).not.toBe(0)
})

test('a repeated flag is a usage error', async () => {
  expect(await run(['import', '-', '--dry-run', '--type', 'a', '--type', 'b'], '')).toEqual({
    code: 2,
    stdout: '',
    stderr: 'error: --type takes one value, and was given more than once\n',
  })
})
