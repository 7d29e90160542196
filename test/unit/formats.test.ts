import { checkCommand } from '../../src/client/check-command'
import { keyOfJobId } from '../../src/model/job-id'
import { upgradeAnswer, upgradeDecision, upgradeRequest, Upgrades } from '../../src/namespace/upgrade-records'
import { partitionOfText, shardOf } from '../../src/protocol/partition'
import { TABLE } from '../../src/shard/format/keys'

test.each([
  ['{acme}invoice-42', 'acme'],
  ['{a{b}c}d', 'a{b'],
  ['{é}😀', 'é'],
  ['{acme}', null],
  ['{}invoice', null],
  ['{}{acme}x', null],
  ['{acme', null],
  ['x{acme}y', null],
])('the id %s has the key %s, and none in format 1', (jobId, key) => {
  expect([keyOfJobId(jobId, 2), keyOfJobId(jobId, 1)]).toEqual([key, null])
  expect([shardOf(jobId, 997, 2), shardOf(jobId, 997, 1)]).toEqual(
    [key ?? jobId, jobId].map((text) => partitionOfText(text, 997)),
  )
})

test.each([
  [{ key: 'acme', jobId: 'invoice-42' }, 'write the id as "{acme}invoice-42"'],
  [{ key: 'acme', jobId: '{globex}invoice-42' }, 'write the id as "{acme}invoice-42"'],
  [{ key: 'a}b' }, 'has a "}"'],
  [{ key: '' }, 'is empty'],
  [{ key: 'k'.repeat(201) }, 'is longer than 200 bytes'],
  [{ key: 7 }, 'key: '],
])('a bad key is refused with its cause: %#', (fields, cause) => {
  const refusal = { code: 'invalid_field', field: 'key', message: expect.stringContaining(cause) }
  expect(() => checkCommand({ type: 'a', ...fields })).toThrow(expect.objectContaining(refusal))
})

test('failed runs are the last table, since their scan goes to the end of the store', () => {
  expect(Object.values(TABLE).sort().at(-1)).toBe(TABLE.failed)
})

const request = (id) => upgradeRequest(id, 2, 1000)

test.each([
  ['a request is pending', [request('a'), upgradeAnswer('a', 0, [])], 1, 'a'],
  ['a decision ends it', [request('a'), upgradeDecision('a', 2)], 2, undefined],
  [
    'a cancel that comes first counts',
    [request('a'), upgradeDecision('a', null), upgradeDecision('a', 2)],
    1,
    undefined,
  ],
  [
    'a cancel that comes second does not',
    [request('a'), upgradeDecision('a', 2), upgradeDecision('a', null)],
    2,
    undefined,
  ],
  ['a new request replaces the last', [request('a'), request('b'), upgradeDecision('a', 2)], 1, 'b'],
  ['a request after the upgrade is ignored', [request('a'), upgradeDecision('a', 2), request('b')], 2, undefined],
])('the upgrade records: %s', (_, records, format, pendingId) => {
  const upgrades = new Upgrades()
  for (const { key, value } of records) upgrades.apply(key.split('/')[1], key.split('/')[2] ?? '', value)
  expect([upgrades.format, upgrades.pending?.id]).toEqual([format, pendingId])
})
