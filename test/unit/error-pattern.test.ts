import { errorPattern } from '../../src/model/error-pattern'
import { Groups } from '../../src/server/http/dead/failure-groups'

test.each([
  ['order 42017 is unpaid', 'order … is unpaid'],
  ['order 7 is unpaid\n    at pay (pay.js:1)', 'order … is unpaid'],
  ['upstream timed out after 503 ms', 'upstream timed out after … ms'],
  ['upstream timed out after 30001ms', 'upstream timed out after …'],
  ['no user "Ada Lovelace"', 'no user "…"'],
  ["can't find 'grace', it isn't there", "can't find '…', it isn't there"],
  ["Error: 'alice' not found", "Error: '…' not found"],
  ['Error: 48213 does not exist', 'Error: … does not exist'],
  ['bounced: ada@example.com', 'bounced: …'],
  ['{"code":"card_declined","charge":"ch_abc"}', '{"code":"card_declined","charge":"…"}'],
  ['\n', '…'],
])('%j loses what differs between failures of one cause', (error, pattern) => {
  expect(errorPattern(error)).toBe(pattern)
})

test.each([
  'SQLSTATE 23505',
  'SQLSTATE[40001]',
  'error:402',
  'error:503',
  'HTTP 404',
  'ORA-00001',
  'MySQL error 1062',
  'S3 upload failed',
  'exited with 2',
])('%j keeps its code', (error) => expect(errorPattern(error)).toBe(error))

test('a common error is counted whole, after and among many that are each unique', () => {
  const groups = new Groups()
  const add = (pattern) => groups.add({ type: 't', pattern, count: 1, first_failed_at: '', last_failed_at: '' })
  for (let index = 0; index < 7500; index++) add(`before ${index}`)
  for (let index = 0; index < 15_000; index++) add(index % 10 ? `among ${index}` : 'the database is down')
  expect(groups.largest(1)).toMatchObject([{ pattern: 'the database is down', count: 1500 }])
})
