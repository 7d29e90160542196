import { RefusedRows, withRowsTied } from '../../src/cli/import/tied-rows'
import { readCommand } from '../../src/model/command'
import { tieCommands } from '../../src/model/sent-together'

function tie(...commands) {
  let count = 0
  const given = commands.map(([jobId, values = {}]) => ({ jobId, text: JSON.stringify(values), links: values }))
  return tieCommands(given, () => `new-${++count}`).map((text) => JSON.parse(text))
}

test('a waiter names the last command of each of its jobs in the call, wherever that is listed', () => {
  const after = ['a', 'b', '__proto__', 'elsewhere']
  const tied = tie(
    ['a'],
    ['z', { after }],
    ['a', { command_id: null }],
    ['b', { command_id: 'own' }],
    ['__proto__'],
    ['c'],
  )
  expect(tied.map(({ command_id }) => command_id)).toEqual([undefined, undefined, 'new-1', 'own', 'new-2', undefined])
  expect(Object.entries(tied[1].after_commands)).toEqual([
    ['a', 'new-1'],
    ['b', 'own'],
    ['__proto__', 'new-2'],
  ])
})

test.each([{ op: 'create' }, { if_version: 0 }, { op: 'pause' }, { op: 'retry' }])('no waiter names %j', (values) => {
  expect(tie(['a', values], ['z', { after: ['a'] }])).toEqual([values, { after: ['a'] }])
})

test('a parent names its last children, and keeps those that a sender has named', () => {
  const children = Array.from({ length: 101 }, (_, index) => [`c${index}`, { parent: 'p' }])
  const named = (values) => Object.keys(tie(['p', { children: 101, ...values }], ['a'], ...children)[0].after_commands)
  expect(named({})).toEqual(children.slice(1).map(([jobId]) => jobId))
  expect(named({ after: ['a'], after_commands: { other: 'id' } })).toEqual(['a', 'other'])
})

test('what a sender has tied stays so, and a payload stays as it was written', () => {
  const text = '{ "after":["a","b"], "payload":{"command_id":1.10}, "after_commands":{"a":"earlier"} }'
  const commands = [
    { jobId: 'z', text, links: { after: ['a', 'b'] } },
    ...['a', 'b'].map((jobId) => ({ jobId, text: '{}' })),
  ]
  expect(tieCommands(commands, () => 'new')[0]).toBe(
    '{"after":["a","b"],"payload":{"command_id":1.10},"after_commands":{"a":"earlier","b":"new"}}',
  )
})

test.each([
  [{ after: ['a'], after_commands: { b: 'id' } }, /names "b", which is not in this command's after/],
  [{ after: ['a'], after_commands: ['id'] }, /after_commands: expected an object/],
  [{ after: ['a'], after_commands: { a: '' } }, /^after_commands: /],
  [{ children: 1, after_commands: { ...Array(101).fill('id') } }, /names 101 children; the limit is 100/],
  [{ op: 'cancel', after_commands: {} }, /no meaning with the op "cancel"/],
])('%j is refused', (values, message) => {
  expect(() => readCommand('z', { values })).toThrow(message)
})

describe('in a file', () => {
  const row = (jobId, ...after) => ({
    jobId,
    command: '{}',
    isWholeJob: true,
    links: after.length > 0 ? { after } : null,
  })
  const namedBy = ({ command = '{}' }) => Object.keys(JSON.parse(command).after_commands ?? {}).join()

  async function namesOf(rows, max) {
    const names = []
    for await (const tied of withRowsTied(rows, max)) names.push(`${tied.jobId}:${namedBy(tied)}`)
    return names
  }

  test('rows keep their order, and wait for later ones, even bad ones', async () => {
    const rows = [row('first'), row('z', 'a', 'b'), row('a'), { jobId: 'b', problem: 'bad' }]
    expect(await namesOf(rows)).toEqual(['first:', 'z:a,b', 'a:', 'b:'])
  })

  test.each([
    { rows: 2, length: Infinity },
    { rows: Infinity, length: 4 },
  ])('no more is read ahead than %j', async (max) => {
    expect(await namesOf([row('z', 'a', 'b'), row('a'), row('b')], max)).toEqual(['z:a', 'a:', 'b:'])
  })

  test('a row waits for a job that an earlier batch could not replace', () => {
    const refused = new RefusedRows()
    refused.note({ jobId: 'bad', problem: 'bad' }, false)
    for (const jobId of ['rejected', 'corrected']) refused.note(row(jobId), true)
    refused.note(row('corrected'), false)
    refused.note({ ...row('paused'), command: '{"op":"pause"}' }, true)
    expect(refused.holdWaiters([row('z', 'bad', 'rejected', 'corrected', 'paused')]).map(namedBy)).toEqual([
      'bad,rejected',
    ])
  })
})
