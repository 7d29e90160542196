import { readYamlState } from '../../src/cli/apply/yaml-state'
import { readDesiredState } from '../../src/client/apply/desired-state'

const read = (text) => readDesiredState(readYamlState(text), Date.UTC(2027, 0))
const commandsOf = (text) => Object.fromEntries(Array.from(read(text).jobs, ([id, { command }]) => [id, command]))

test('unquoted times, dates, numbers and anchors mean what they seem to', () => {
  const state = read(`
%YAML 1.1
---
defaults: &defaults
  type: report
  timezone: Europe/Paris
types:
  report: { paused: no, rate: 5/s }
  idle:
calendars:
  office:
    hours: 08:00-21:00
    except: [2027-12-25, 2027-08-01..2027-08-15]
jobs:
  - <<: *defaults
    id: 007
    run_at: 2027-03-01 09:00:00
    headers: { version: 2.0 }
    payload: { id: 12345678901234567890, mask: 0xFFFFFFFFFFFFFFFF, price: 1.10, country: no, day: 2027-01-01, 1: [~, true] }
  -
`)
  expect(state.types.get('report').settings).toMatchObject({ paused: false, rate: '5/s' })
  expect(state.calendars.get('office')).toMatchObject({
    hours: '08:00-21:00',
    except: ['2027-08-01..2027-08-15', '2027-12-25'],
  })
  const { definition, content } = state.jobs.get('007')
  expect(definition).toMatchObject({ type: 'report', runAt: Date.UTC(2027, 2, 1, 8) })
  expect(content.headers).toEqual([{ name: 'version', value: '2.0' }])
  expect(String(content.payload)).toBe(
    '{"1":[null,true],"id":12345678901234567890,"mask":18446744073709551615,"price":1.10,"country":"no","day":"2027-01-01"}',
  )
})

test('JSON gives the same jobs as YAML', () => {
  expect(
    commandsOf('{\n\t"jobs": [{"job_id": "a", "type": "t", "cron": "0 9 * * *", "payload": {"n": 1.50}}]\n}'),
  ).toEqual(commandsOf('jobs:\n- {job_id: a, type: t, cron: 0 9 * * *, payload: {n: 1.50}}'))
})

test('every job may use one anchor', () => {
  const jobs = Array.from({ length: 300 }, (_, index) => `- { <<: *job, id: j${index} }`)
  expect(read(`x-job: &job { type: t, every: 1h }\njobs:\n${jobs.join('\n')}`).jobs.size).toBe(300)
})

const LAUGHS = Array.from(
  { length: 9 },
  (_, level) => `  l${level + 1}: &l${level + 1} [${`*l${level}, `.repeat(4)}]`,
).join('\n')
test.each([
  ['jobs:\n- id: a\n  type: t\n  cron: 61 * * * *', /^line 4: cron: /],
  ['jobs:\n- id: a\n  type: t\n  cron: */5 * * * *', /^line 4: put the value in quotes/],
  ['jobs:\n- id: a\n  type: t\n  cron: @daily', /^line 4: put the value in quotes/],
  ['jobs:\n- id: {acme}a\n  type: t', /^line 2: put the value in quotes/],
  ['jobs:\n- id: a\n  type: t\n  crom: 0 9 * * *', /^line 4: unknown field "crom": did you mean "cron"/],
  ['jobs:\n- job_id: {acme}a\n  type: t', /^line 2: put the value in quotes/],
  ['jobs:\n- id: a\n  type: t\n  cron:', /^line 4: cron: is empty/],
  ['jobs:\n- {id: a, type: t, payload: {text: Hello, world}}', /^line 2: inside \{ \}, a comma ends a value/],
  ['jobs:\n- id: a\n  type: t\n  payload: Hello: world', /^line 4: put the value in quotes/],
  ['jobs:\n- id: a\n  type: t\n  payload: !Ref other', /^line 4: Unresolved tag/],
  ['type:\n  a: &same {concurrency: 5}\n  b: *same', /^line 1: unknown section "type": did you mean "types"/],
  [
    'jobs:\n- {id: a, type: t, after: b}\n- {id: b, type: t, after: a}',
    /^line 2: after: these jobs would wait for each other/,
  ],
  ['{"jobs": [\n{"id": "a", "type": "t", "payload": {"n": NaN}}]}', /^line 2: "NaN" is not a JSON value/],
  ['{"jobs": [{"id": "a", "type": "t", "payload": [-Infinity]}]}', /^line 1: "-Infinity" is not a JSON value/],
  ["{'jobs': [{'id': 'a', 'type': 't', 'key': None}]}", /^line 1: "None" is not a JSON value/],
  ['jobs:\n- type: t', /^line 2: job_id: is required/],
  [
    'jobs:\n- {id: a, type: t}\n- {id: a, type: u}\n- {id: b}',
    /^line 3: job_id: "a" is used twice: see line 2\nline 4: type: is required$/,
  ],
  ['jobs:\n- id: a\n  type: t\n  type: u', /^line 4: Map keys must be unique/],
  ['jobs:\n- {id: a, type: t, op: cancel}', /^line 2: op: has no meaning here/],
  ['jobs:\n- {id: a, type: t, payload: {zip: 01234}}', /^line 2: payload: 01234 could be a number or text/],
  ['jobs:\n- <<: *nothing', /^line 2: no anchor &nothing/],
  ['jobs:\n- {id: a, type: t, payload: &loop [*loop]}', /^line 2: payload: is nested more than 100/],
  [
    `x-laughs:\n  l0: &l0 laugh\n${LAUGHS}\njobs:\n- {id: a, type: t, payload: *l9}`,
    /payload: is over|alias cannot be used/,
  ],
  ['jobs:\n  a: {type: t}', /^line 2: jobs must be a list/],
  ['prefix: a\njob:\n- {id: a}', /^line 2: unknown section "job": did you mean "jobs"/],
  ['jobs: []\n---\njobs: []', /^line 2: a second document/],
  ['calendars:\n  office:\n    days: MON\n    hours: 9-5', /^line \d: calendar.hours: "9-5" could be morning/],
  ['types:\n  t:\n    rate: fast', /^line 3: rate: /],
  ['', /^line 1: expected a map/],
])('%j is refused', (text, message) => {
  expect(() => read(text)).toThrow(message)
})
