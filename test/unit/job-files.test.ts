import fc from 'fast-check'
import { CycleCheck } from '../../src/cli/import/cycle-check'
import { readJobs } from '../../src/cli/import/read-jobs'

async function* piecesOf(text, length) {
  for (let start = 0; start < text.length; start += length) yield text.slice(start, start + length)
}

async function rowsIn(text, options = {}, pieceLength = 1 << 16) {
  const rows = []
  for await (const row of readJobs(piecesOf(text, pieceLength), options)) rows.push(row)
  return rows
}

const shown = ({ line, problem, command }) => (problem ? `${line}: ${problem}` : JSON.parse(command))

/** Each row's command, or its line and problem. */
const read = async (...args) => (await rowsIn(...args)).map(shown)

const CLEAN = 'type,run_at,max_attempts,payload.name\nmail,2027-04-13T07:00:00Z,3,Zoë’s €5\n'
const JOB = {
  op: 'upsert',
  type: 'mail',
  run_at: '2027-04-13T07:00:00.000Z',
  max_attempts: 3,
  payload: { name: 'Zoë’s €5' },
}
const EVERY_FIELD = [
  { type: 'a', delay: '1h', spread: '0s', backoff: {}, timezone: 'UTC', headers: { b: 'c' } },
  { type: 'a', every: '1h', misfire: 'once', overlap: 'allow', max_attempts: 3, timeout: '1m', spread: '1s' },
  { target: { topic: 'a', key: 'b' }, cron: '@daily', start_at: 2e12, end_at: 3e12, max_runs: 2, dst: { gap: 'skip' } },
  { type: 'a', cron: '@daily', misfire: 'all', overlap: 'skip', dst: {}, backoff: { max: '1m' } },
]
  .map((job) => JSON.stringify(job))
  .join('\n')
const withTime = (time) => CLEAN.replace('2027-04-13T07:00:00Z', time)

test.each([
  ['semicolons', `sep=;\n${CLEAN.replaceAll(',', ';')}`],
  ['tabs', CLEAN.replaceAll(',', '\t')],
  ['other headings', CLEAN.replace('type,run_at,max_attempts,payload', ' TYPE ,Run At,maxAttempts,Payload')],
  ['a title and empty rows', `Jobs, by "type\n\n,,,\n${CLEAN},,,\n\n`],
  ['empty columns', CLEAN.replaceAll('\n', ',,\n')],
  ['a decimal count', CLEAN.replace(',3,', ',3.0,')],
  ['a local time', withTime('2027-04-13 9:00')],
  ['an American date', withTime('4/13/2027 9:00:00 AM')],
  ['a British date', withTime('13/04/2027 09:00')],
  ['a German date', withTime('13.04.2027 09:00')],
  ['a named month', withTime('13-Apr-27 09:00')],
  ['a serial date', withTime('46490.375')],
  ['JSON Lines', `\n${JSON.stringify(JOB)}\n\n`],
  ['an indented array', JSON.stringify([JOB], null, 2)],
])('a file with %s gives the same job as a clean one', async (_, file) => {
  const [clean] = await read(CLEAN)
  expect(clean).toEqual({ ...JOB, job_id: expect.stringMatching(/^import-[\da-f]{32}$/) })
  expect(await read(file, { timezone: 'Europe/Paris' })).toEqual([clean])
})

test('a row with no id gets the id that release 1 gave it, so importing a file again makes no second job', async () => {
  expect((await read(EVERY_FIELD)).map(({ job_id }) => job_id)).toEqual([
    'import-9f8ba007c2ac084c604e27cd73465998',
    'import-2b2f5d20190174d3e629a9738588b171',
    'import-462705cd04fc176f105784c973fcc146',
    'import-a0f548b3bfc89b0cc3592d90629d4d72',
  ])
})

test('a choice in a cell may have any letter case', async () => {
  expect(await read('op,type,every,priority,overlap\nCreate,Mail,1h,High,SKIP\n')).toMatchObject([
    { op: 'create', type: 'Mail', priority: 'high', overlap: 'skip' },
  ])
})

test('a date that could be read two ways is refused until the order is given', async () => {
  const file = withTime('03/04/2027 09:00')
  const timeOf = async (dateOrder) => (await read(file, { timezone: 'UTC', dateOrder }))[0].run_at
  expect(await read(file, { timezone: 'UTC' })).toEqual([expect.stringMatching(/^2: run_at: .*--date-order/)])
  expect([await timeOf('dmy'), await timeOf('mdy')]).toEqual(['2027-04-03T09:00:00.000Z', '2027-03-04T09:00:00.000Z'])
})

test.each([
  [
    'type,payload,delay\na,"two\nlines",1h\n\na,{oops,1h\na,1\na,1,1h,2\na,,1h\na,"open,1h\na,,1h',
    ['a', /^5: payload: is not valid/, /^6: it has 2 of/, /^7: cell 4/, 'a', /^9: .*never closed/],
  ],
  ['id,type,payload.n,delay\na,t,"Bob,1h\nb,t,x,2h\nc,t,"Al",3h\nd,u,x,4h', [/^2: .*stray quote.* line 4/, 'u']],
  ['id,type,run_at\nTotal,a,', [/^2: run_at: is empty/]],
  ['id,type\n1.23457E+15,a', [/^2: .*has rounded/]],
  [
    'type,timezone,run_at\na,UTC,13/04/2027\na,UTC,04/14/2027\na,UTC,27.04.13',
    ['a', /^3: .*--date-order/, /^4: .*--date-order/],
  ],
  [
    '{"type":"a"}\n{"type":\n\n{"typ":"a"}\n{"type":"b"}',
    ['a', /^2: .*not valid JSON/, /^4: unknown field "typ"/, 'b'],
  ],
  ['[\n{"type":"a"},\n7,\n{\n"type":"b"},\n{"type":"c"}\n', ['a', /^3: .*JSON object/, 'b', 'c', /cut short/]],
  ['{\n  "type": "a"\n}\n{\n  "type": "b"\n', ['a', /^4: it is never closed/]],
  [`{"type":"a","payload":"${'x'.repeat(1_600_000)}"}\n{"type":"b"}`, [/^1: it is larger/, 'b']],
  ['{"type":"a","raw_payload":"{"}\n{"type":"b","raw_payload":"1"}', [/^1: payload: is not valid JSON/, 'b']],
  ['{"type":"a","raw_payload":"1","payload":1}\n{"type":"b","raw_payload":1}', [/give only one/, /must be a string/]],
  ['type,payload\na,é\nb,\ufffd', ['a', /^3: .*--encoding/]],
])('bad rows are named by line, and spoil no other: %#', async (file, expected) => {
  expect((await read(file)).map((row) => row.type ?? row)).toEqual(
    expected.map((row) => (typeof row === 'string' ? row : expect.stringMatching(row))),
  )
})

test.each([
  ['type,dealy\n', 'line 1: the column "dealy" is unknown: did you mean "delay"'],
  ['type,payload,payload.a\n', 'more than one column gives payload'],
  ['```json\n[{"type":"a"}]\n```\n', 'a Markdown fence'],
  ['// jobs\n{"type":"a"}\n', 'a comment'],
  ['mail,1h\n', 'has no header row'],
])('a file such as %j is refused whole', (file, cause) => expect(read(file)).rejects.toThrow(cause))

test.each([
  ['in one batch', ['a,b,,\nb,a,,\nc,a,,'], [2, 3]],
  ['across batches', ['a,b,,', 'c,,,', 'b,a,,'], [2]],
  ['through a parent', ['a,,,1', 'b,a,a,'], [2]],
  ['that share a job which has been sent', ['a,"b,c",,', 'b,a,,\nc,a,,'], [2, 3]],
  ['that a later row has undone', ['a,b,,', 'a,,,\nb,a,,'], []],
])('rows that would wait for each other are found: cycles %s', async (_, batches, lines) => {
  const cycles = new CycleCheck()
  const problems = []
  for (const batch of batches) {
    const rows = await rowsIn(`id,after,parent,children\n${batch}`, { type: 't' })
    problems.push(...cycles.check(rows).filter(({ problem }) => problem))
  }
  expect(problems).toEqual(
    lines.map((line) => ({ line, jobId: expect.any(String), problem: expect.stringContaining('wait for each other') })),
  )
})

test('any payload comes through any format, however the file is cut into chunks', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'a"\\,;\t\n\r{}[]é€ ') })
  const payloads = fc.array(fc.dictionary(text, fc.oneof(text, fc.array(text))), { minLength: 1, maxLength: 4 })
  const property = fc.asyncProperty(payloads, fc.integer({ min: 1, max: 3000 }), async (payloads, pieceLength) => {
    const padding = ' '.repeat(65_450)
    const jobs = [padding, ...payloads].map((payload) => ({ type: 'a', payload }))
    const cells = jobs.map(({ payload }) => `a,"${JSON.stringify(payload, null, 1).replaceAll('"', '""')}"`)
    const files = [
      JSON.stringify(jobs, null, 1),
      jobs.map((job) => JSON.stringify(job)).join('\n'),
      ['type,payload', ...cells].join('\n'),
    ]
    for (const file of files) {
      expect((await read(file, {}, pieceLength + 500)).map(({ payload }) => payload)).toEqual([padding, ...payloads])
    }
  })
  await fc.assert(property, { numRuns: 30 })
})
