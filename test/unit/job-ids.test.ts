import { checkCommand } from '../../src/client/check-command'
import { keyOfJobId } from '../../src/model/job-id'
import { partitionOfText, shardOf } from '../../src/protocol/partition'

test.each([
  ['{acme}invoice-42', 'acme'],
  ['{a{b}c}d', 'a{b'],
  ['{é}😀', 'é'],
  ['{acme}', null],
  ['{}invoice', null],
  ['{}{acme}x', null],
  ['{acme', null],
  ['x{acme}y', null],
])('the id %s has the key %s', (jobId, key) => {
  expect([keyOfJobId(jobId), shardOf(jobId, 997)]).toEqual([key, partitionOfText(key ?? jobId, 997)])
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
