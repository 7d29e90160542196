import { readCommand } from '../../src/model/command'
import { defineJob } from '../../src/model/definition'
import { Cron } from '../../src/model/time/cron'

const changesOf = (values) => readCommand('job', { values, payload: undefined }).changes
const defined = (values) => defineJob('job', changesOf({ type: 'a', ...values }))
const firstTime = (cron, timezone = null) =>
  new Date(Cron.parse(cron, timezone).next(Date.UTC(2027, 6, 1))).toISOString()

test.each([
  [{ cron: '0 9 * * *', timezone: 'BST' }, 'timezone: "BST" is read as Asia/Dhaka: write "Europe/London"'],
  [{ run_at: '2027-07-01 09:00', timezone: 'bst' }, '"Europe/London"'],
  [{ cron: 'CRON_TZ=AST 0 9 * * *' }, 'cron: "AST" is read as America/Anchorage: write "America/Halifax"'],
  [{ cron: '0 9 * * * NST' }, '"America/St_Johns"'],
  [{ every: '1h', timezone: 'SST' }, '"Asia/Singapore"'],
])('%j is refused, with the zone to write', (values, words) => {
  expect(() => defined(values)).toThrow(words)
})

test.each([
  ['PST', '16:00'],
  ['CST', '14:00'],
  ['CET', '07:00'],
  ['IST', '03:30'],
  ['JST', '00:00'],
])('%s still means what people mean by it', (timezone, time) => {
  expect(firstTime(defined({ cron: '0 9 * * *', timezone }).cron, timezone)).toContain(`T${time}`)
})

test('a stored job keeps its zone through an update of something else', () => {
  const stored = { ...defined({ cron: '0 9 * * *' }), timezone: 'BST' }
  expect(defineJob('job', changesOf({ op: 'update', timeout: '1m' }), stored).timezone).toBe('BST')
  expect(firstTime(stored.cron, 'BST')).toBe('2027-07-01T03:00:00.000Z')
})

test.each([
  ['0 23 * * MON-FRI America/New_York', '2027-07-01T03:00:00.000Z'],
  ['0 0 9 * * ? America/Argentina/Buenos_Aires', '2027-07-01T12:00:00.000Z'],
  ['@daily Etc/GMT+5', '2027-07-01T05:00:00.000Z'],
  ['cron(0 9 ? * MON *) Europe/Paris', '2027-07-05T07:00:00.000Z'],
  ['0 9 * * SAT UTC', '2027-07-03T09:00:00.000Z'],
  ['0 9 * * SAT', '2027-07-03T09:00:00.000Z'],
  ['0 9 * * MON/2', '2027-07-02T09:00:00.000Z'],
])('%s is first due at %s', (cron, time) => {
  expect(firstTime(cron)).toBe(time)
})

test.each([
  [{ cron: '0 9 * * * Europe/Paris', timezone: 'Asia/Tokyo' }, 'give only one'],
  [{ cron: 'TZ=Asia/Tokyo 0 9 * * * Europe/Paris' }, 'give only one'],
  [{ cron: '0 9 * * * Europe/Parris' }, 'not a known time zone'],
])('%j is refused', (values, words) => {
  expect(() => defined(values)).toThrow(words)
})
