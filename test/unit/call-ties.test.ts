import { withRowsTied } from '../../src/cli/import/tied-rows'
import { tieCommands } from '../../src/model/call-ties'
import { readCommand } from '../../src/model/command'

const call = 'c'
const numbered = (length) => Array.from({ length }, (_, index) => `job-${index}`)

function tiesOf(...commands) {
  const given = commands.map(([jobId, values = {}]) => ({ jobId, text: JSON.stringify(values), links: values }))
  return tieCommands(given, () => call).map((text) => JSON.parse(text).sent_with)
}

test('a waiter and the last command of each of its jobs name each other, wherever those are listed', () => {
  const after = ['a', 'b', 'elsewhere']
  expect(tiesOf(['a'], ['z', { after }], ['a', { sent_with: null }], ['b', { op: 'delete' }], ['c'])).toEqual([
    { call },
    { call, after: ['a', 'b'], stand_ins: true },
    { call, waiters: ['z'] },
    { call, waiters: ['z'] },
    undefined,
  ])
})

test.each(['pause', 'retry', 'cancel'])('a %s is not tied', (op) => {
  expect(tiesOf(['a', { op }], ['z', { after: ['a'] }])).toEqual([undefined, undefined])
})

test.each([
  [100, numbered(100), numbered(100)],
  [101, 'all', 101],
])('a job with %i waiters or children', (count, waiters, children) => {
  const jobsWith = (links) => numbered(count).map((jobId) => [jobId, links])
  expect(tiesOf(['a'], ...jobsWith({ after: ['a'] }))[0]).toEqual({
    call,
    waiters,
    names: count > 100 ? expect.any(String) : undefined,
  })
  expect(tiesOf(['p', { children: count }], ...jobsWith({ parent: 'p' })).slice(0, 2)).toEqual([
    { call, children, checksum: count > 100 ? expect.any(Number) : undefined, stand_ins: true },
    { call, parent: true },
  ])
})

test('past 10,000 waiters, a call stands for all that the job has', () => {
  const waiters = numbered(10_001).map((jobId) => [jobId, { after: ['a'] }])
  expect(tiesOf(['a'], ...waiters)[0]).toEqual({ call, waiters: 'all' })
})

test('a child counts once, for the parent that it has after the call', () => {
  const [stays, leaves] = [
    ['a', { parent: 'p' }],
    ['b', { parent: 'p' }],
  ]
  const ties = tiesOf(['p', { children: 2 }], stays, leaves, ['a', { op: 'update' }], ['b'])
  expect(ties).toEqual([
    { call, children: ['a'], stand_ins: true },
    { call },
    { call },
    { call, parent: true },
    { call },
  ])
})

test('what a sender has tied stays so, and so do its linked jobs', () => {
  const sent_with = { call: 'larger' }
  expect(tiesOf(['a'], ['z', { after: ['a'], sent_with }])).toEqual([undefined, sent_with])
})

test('a payload stays as it was written', () => {
  const commands = [
    { jobId: 'a', text: '{ "payload":{"sent_with":1.10} }' },
    { jobId: 'z', text: '{}', links: { after: ['a'] } },
  ]
  expect(tieCommands(commands, () => call)[0]).toBe(
    '{"payload":{"sent_with":1.10},"sent_with":{"call":"c","waiters":["z"]}}',
  )
})

test.each([
  [{ after: ['a'], sent_with: { call, after: ['b'] } }, /names "b", which is not in this command's after/],
  [{ sent_with: ['a'] }, /^sent_with: expected an object/],
  [{ sent_with: { waiters: ['a'] } }, /^sent_with.call: /],
  [{ sent_with: { call, waiters: 'some' } }, /^sent_with.waiters: expected job ids/],
  [{ sent_with: { call, waiters: numbered(101) } }, /has 101 ids; the limit is 100/],
  [{ sent_with: { call, children: 2 } }, /is only for a command that has children/],
  [{ op: 'cancel', sent_with: { call } }, /no meaning with the op "cancel"/],
])('%j is refused', (values, message) => {
  expect(() => readCommand('z', { values })).toThrow(message)
})

describe('in a file', () => {
  const row = (jobId, ...after) => ({ jobId, command: '{}', links: after.length > 0 ? { after } : null })

  async function namesOf(rows, max) {
    const names = []
    for await (const { command = '{}' } of withRowsTied(() => rows, max)) {
      const { after = [], waiters = [] } = JSON.parse(command).sent_with ?? {}
      names.push([...after, ...waiters].join())
    }
    return names
  }

  test('rows keep their order, and are tied to earlier and later ones, even bad ones', async () => {
    const bad = (...ids) => ({ ...row(...ids), command: undefined, problem: 'bad' })
    const rows = [row('a'), row('z', 'a', 'b', 'c'), bad('b'), row('c'), bad('y', 'a')]
    expect(await namesOf(rows)).toEqual(['z,y', 'a,b,c', '', 'z', ''])
  })

  test('too many linked jobs are refused before any row is sent', async () => {
    const rows = withRowsTied(() => [row('a'), row('z', 'a', 'b', 'c')], 2)
    await expect(rows.next()).rejects.toThrow('its rows wait for more than 2 jobs')
  })
})
