import { shardOf } from '../../src/protocol/partition'
import { http } from '../support/deployment'
import { until } from '../support/until'
import { SERVER } from './stored-namespace'

// Jobs that format 2 has stored in the middle of their lives. Release 2 has played each story's `before`, and a later
// release plays its `after`. A story's name is its type and the key of its jobs, so no two stories meet.
//
// A step is a job's name with a command, a worker's report or how the job then `reads`; or else a request with its body.
// `calls` are the attempts that a worker then gets: the job's name, the attempt's number, and what else the job has of a
// payload, `results` and succeeded `children`.

const FAR = '2200-01-01T00:00:00Z'
const START = { event: 'attempt.started', lease_ms: 600_000 }
const SUCCESS = { event: 'attempt.succeeded', result: '1' }
const RETRY_NOW = { event: 'attempt.failed', error: 'no', delay_ms: 0 }
const RETRY_LATER = { ...RETRY_NOW, delay_ms: 3e12 }
const FAILURE = { ...RETRY_NOW, retry: false }
const [PAUSE, RESUME, TRIGGER, RETRY, CANCEL] = ['pause', 'resume', 'trigger', 'retry', 'cancel'].map((op) => ({ op }))
const DAILY = { cron: '0 9 * * *', start_at: FAR }
const OPEN = ['PUT /calendars/NAME', {}]
const CLOSE = ['PUT /calendars/NAME', { except: ['2020-01-01..2119-12-31'] }]
const ORDERED = ['PATCH /types/NAME', { per_key: { ordered: true } }]
const [PAUSE_TYPE, RESUME_TYPE] = [true, false].map((paused) => ['PATCH /types/NAME', { paused }])
const children = (succeeded, unfinished = 0) => ({ reads: { child_counts: { succeeded, unfinished } } })
const backfill = (days) => ({ op: 'backfill', from: Date.UTC(2020, 0, 1), to: Date.UTC(2020, 0, 1 + days) })
const debounce = (payload, delay = '0s') => ({ op: 'debounce', payload, delay, max_wait: '36500d' })
/** A page is filled by 16 KiB of ids. */
const WAITERS = Array.from({ length: 70 }, (_, index) => String(index).padEnd(225, 'w'))

// prettier-ignore
export const STORIES = {
  'paused-retry': {
    before: [['a', {}], ['a', RETRY_LATER], ['a', PAUSE]],
    after: [['a', RESUME], ['a', TRIGGER]],
    calls: ['a 2'],
  },
  'paused-while-running': {
    before: [['a', {}], ['a', START], ['a', PAUSE], ['a', RETRY_NOW], ['b', {}], ['b', START], ['b', PAUSE]],
    after: [['b', RETRY_NOW], ['b', { reads: { status: 'PAUSED', attempts: 1 } }], ['a', RESUME], ['b', RESUME]],
    calls: ['a 2', 'b 2'],
  },
  'paused-and-triggered': {
    before: [['a', { run_at: FAR }], ['a', PAUSE], ['a', TRIGGER]],
    calls: ['a 1'],
  },
  'paused-backfill': {
    before: [['a', { ...DAILY, overlap: 'queue' }], ['a', backfill(3)], ['a', START], ['a', PAUSE]],
    after: [['a', SUCCESS], ['a', RESUME]],
    calls: ['a 1', 'a 1'],
  },
  'calendar-and-pause': {
    before: [CLOSE, ['a', { calendar: 'NAME', expire_after: '36500d' }], ['b', { calendar: 'NAME' }], ['b', PAUSE]],
    after: [['b', RESUME], OPEN],
    calls: ['a 1', 'b 1'],
  },
  'calendar-retry': {
    before: [OPEN, ['a', { calendar: 'NAME' }], ['a', START], CLOSE, ['a', RETRY_NOW]],
    after: [OPEN],
    calls: ['a 2'],
  },
  'calendar-backfill': {
    before: [CLOSE, ['a', { ...DAILY, overlap: 'queue', calendar: 'NAME' }], ['a', backfill(3)]],
    after: [OPEN],
    calls: ['a 1', 'a 1', 'a 1'],
  },
  'ordered-retry': {
    before: [ORDERED, ['c', {}], ['b', {}], ['a', {}], ['c', RETRY_LATER]],
    after: [['c', TRIGGER]],
    calls: ['c 2', 'b 1', 'a 1'],
  },
  'ordered-running': {
    before: [ORDERED, ['c', {}], ['b', {}], ['a', { priority: 'high' }], ['c', START]],
    after: [['d', {}], ['c', RETRY_NOW]],
    calls: ['c 2', 'b 1', 'a 1', 'd 1'],
  },
  'ordered-pause': {
    before: [ORDERED, ['PATCH /types/NAME/keys/NAME', { paused: true }], ['c', {}], ['b', {}], ['a', {}], ['b', PAUSE]],
    after: [['b', RESUME], ['c', { op: 'update', payload: 2 }], ['PATCH /types/NAME/keys/NAME', { paused: false }]],
    calls: ['c 1 2', 'b 1', 'a 1'],
  },
  'ordered-calendar': {
    before: [ORDERED, CLOSE, ...['c', 'b', 'a'].map((job) => [job, { calendar: 'NAME' }])],
    after: [OPEN],
    calls: ['c 1', 'b 1', 'a 1'],
  },
  'ordered-hold': {
    before: [ORDERED, ['b', {}], ['a', {}], ['b', { event: 'attempt.snoozed', delay_ms: 3e12, hold_key: true }]],
    after: [['b', TRIGGER]],
    calls: ['b 1', 'a 1'],
  },
  'parent-halfway': {
    before: [
      ['p', { children: 3 }], ['a', { parent: 'p' }], ['b', { parent: 'p' }], ['c', { parent: 'p', run_at: FAR }],
      ['a', SUCCESS], ['b', START],
    ],
    after: [['b', SUCCESS], ['c', TRIGGER]],
    calls: ['c 1', 'p 1 children:3'],
  },
  'parent-cancelled': {
    before: [['p', { children: 2 }], ['a', { parent: 'p' }], ['b', { parent: 'p' }], ['a', SUCCESS], ['b', FAILURE]],
    after: [['b', RETRY]],
    calls: ['b 2', 'p 1 children:2'],
  },
  'parent-retry': {
    before: [['p', { children: 1 }], ['a', { parent: 'p' }], ['a', SUCCESS], ['p', RETRY_LATER]],
    after: [['p', TRIGGER]],
    calls: ['p 2 children:1'],
  },
  'parent-unborn': {
    before: [['a', { parent: 'p' }], ['b', { parent: 'p', run_at: FAR }], ['a', SUCCESS]],
    after: [['p', { children: 2 }], ['b', TRIGGER]],
    calls: ['b 1', 'p 1 children:2'],
  },
  'waiter-paused': {
    before: [['a', {}], ['b', {}], ['w', { after: ['a', 'b'] }], ['a', SUCCESS], ['b', START], ['w', PAUSE]],
    after: [['b', SUCCESS], ['w', RESUME]],
    calls: ['w 1 results:a,b'],
  },
  'waiters-cancelled': {
    before: [['a', {}], ['v', { after: ['a'] }], ['w', { after: ['v'] }], ['x', { after: ['a'] }], ['x', CANCEL], ['a', FAILURE]],
    after: [['a', RETRY], ['w', { reads: { status: 'PENDING' } }], ['x', RETRY]],
    calls: ['a 2', 'v 1 results:a', 'w 1 results:v', 'x 1 results:a'],
  },
  'waiters-in-pages': {
    before: [['a', { run_at: FAR }], ...WAITERS.map((job) => [job, { after: ['a'] }])],
    after: [['a', TRIGGER]],
    calls: ['a 1', ...WAITERS.map((job) => `${job} 1 results:a`)],
  },
  'debounced-behind': {
    before: [['a', debounce(1)], ['a', START], ['a', debounce(2)], ['b', debounce(1)], ['b', START], ['b', debounce(2)]],
    after: [['a', SUCCESS], ['b', debounce(3)], ['b', FAILURE]],
    calls: ['a 1 2', 'b 1 3'],
  },
  'debounced-waiting': {
    before: [['a', debounce(1, '36000d')], ['a', PAUSE], ['b', debounce(1)], ['b', RETRY_LATER]],
    after: [['a', debounce(2)], ['a', RESUME], ['b', debounce(2)]],
    calls: ['a 1 2', 'b 1 2'],
  },
  'runs-in-pages': {
    before: [['a', { ...DAILY, overlap: 'allow' }], ['a', backfill(20)]],
    calls: Array(20).fill('a 1'),
  },
  'recurring-failure': {
    before: [['a', { ...DAILY, payload: 1 }], ['a', TRIGGER], ['a', FAILURE], ['a', { op: 'update', payload: 2 }], ['a', CANCEL]],
    after: [['a', RETRY]],
    calls: ['a 2 1'],
  },
  'recurring-overlap': {
    before: [['a', { ...DAILY, overlap: 'skip' }], ['a', TRIGGER], ['a', START], ['a', { op: 'update', payload: 2 }]],
    after: [['a', SUCCESS], ['a', TRIGGER]],
    calls: ['a 1 2'],
  },
  'recurring-attempts': {
    before: [
      ['a', { ...DAILY, max_attempts: 5 }], ['a', TRIGGER], ['a', START], ['a', { op: 'update', max_attempts: 1 }],
    ],
    after: [['a', RETRY_NOW]],
    calls: ['a 2'],
  },
  'recurring-last-attempt': {
    before: [
      ['a', { ...DAILY, max_attempts: 1 }], ['a', TRIGGER], ['a', START], ['a', { op: 'update', max_attempts: 5 }],
    ],
    after: [['a', RETRY_NOW]],
    calls: [],
  },
  'recurring-reopened': {
    before: [['a', DAILY], ['a', TRIGGER], ['a', FAILURE], ['a', CANCEL], ['a', RETRY], ['a', START]],
    after: [['a', SUCCESS], ['a', { reads: { status: 'CANCELLED' } }]],
    calls: [],
  },
  'triggered-past-calendar': {
    before: [CLOSE, PAUSE_TYPE, ['a', { calendar: 'NAME' }], ['a', TRIGGER], ['b', { ...DAILY, calendar: 'NAME' }], ['b', TRIGGER]],
    after: [['w', { after: ['a'] }], ['b', { op: 'update', payload: 1 }], RESUME_TYPE],
    calls: ['a 1', 'b 1', 'w 1 results:a'],
  },
  'triggered-past-pause': {
    before: [PAUSE_TYPE, ['a', { run_at: FAR }], ['a', PAUSE], ['a', TRIGGER], ['b', {}], ['b', PAUSE]],
    after: [['w', { after: ['a'] }], RESUME_TYPE, ['b', CANCEL]],
    calls: ['a 1', 'w 1 results:a'],
  },
  'triggered-past-dependency': {
    before: [PAUSE_TYPE, ['a', { run_at: FAR }], ['w', { after: ['a'] }], ['w', TRIGGER]],
    after: [['x', { after: ['w'] }], RESUME_TYPE],
    calls: ['w 1', 'x 1 results:w'],
  },
  'waiter-retry': {
    before: [['a', {}], ['b', {}], ['w', { after: ['a', 'b'], if_failed: 'run' }], ['a', SUCCESS], ['b', FAILURE], ['w', RETRY_LATER]],
    after: [['b', { op: 'delete' }], ['w', TRIGGER]],
    calls: ['w 2 results:a'],
  },
  'parent-child-again': {
    before: [['p', { children: 2 }], ['a', { parent: 'p' }], ['b', { parent: 'p' }], ['a', SUCCESS], ['b', START]],
    after: [['a', TRIGGER], ['p', children(0, 2)], ['b', SUCCESS], ['p', children(1, 1)]],
    calls: ['a 1', 'p 1 children:2'],
  },
  'parent-child-replaced': {
    before: [['p', { children: 2 }], ['a', { parent: 'p' }], ['b', { parent: 'p' }], ['a', SUCCESS], ['b', FAILURE]],
    after: [['b', { op: 'delete' }], ['b', { parent: 'p' }]],
    calls: ['b 1', 'p 1 children:2'],
  },
  'parent-child-moved': {
    before: [['p', { children: 1 }], ['q', { children: 1 }], ['a', { parent: 'p', run_at: FAR }]],
    after: [['a', { op: 'update', parent: 'q' }], ['p', children(0)], ['q', children(0, 1)], ['p', CANCEL], ['a', TRIGGER]],
    calls: ['a 1', 'q 1 children:1'],
  },
  'parent-failed': {
    before: [['p', { children: 1 }], ['a', { parent: 'p' }], ['a', SUCCESS], ['p', FAILURE]],
    after: [['p', RETRY]],
    calls: ['p 2 children:1'],
  },
  'parent-finished': {
    before: [['p', { children: 1 }], ['a', { parent: 'p' }], ['a', SUCCESS], ['p', SUCCESS]],
    after: [['p', { children: 1, payload: 2 }], ['p', { reads: { status: 'PENDING', waiting_for: { reason: 'children' } } }], ['b', { parent: 'p' }]],
    calls: ['b 1', 'p 1 2 children:1'],
  },
  'parent-second-round': {
    before: [['p', { children: 1 }], ['a', { parent: 'p' }], ['a', SUCCESS], ['p', SUCCESS], ['p', { children: 2, payload: 2 }], ['b', { parent: 'p' }]],
    calls: ['b 1', 'p 1 2 children:2'],
  },
  'parent-ready-but-paused': {
    before: [['p', { children: 1 }], ['p', PAUSE], ['a', { parent: 'p' }], ['a', SUCCESS], ['p', children(1)]],
    after: [['p', RESUME]],
    calls: ['p 1 children:1'],
  },
  'parent-queued': {
    before: [['p', { children: 1 }], ['a', { parent: 'p' }], ['a', SUCCESS], ['p', { reads: { status: 'QUEUED' } }]],
    after: [['b', { parent: 'p', run_at: FAR }], ['p', RETRY_NOW]],
    calls: ['p 2 children:1'],
  },
  'ordered-strict': {
    before: [['PATCH /types/NAME', { per_key: { ordered: 'strict' } }], ['c', {}], ['b', {}], ['a', {}], ['c', FAILURE], ['b', PAUSE]],
    after: [['b', RESUME], ['a', { reads: { waiting_for: { held: 'failed_run' } } }], ['c', RETRY]],
    calls: ['c 2', 'b 1', 'a 1'],
  },
  'ordered-paused-retry': {
    before: [ORDERED, ['c', {}], ['b', {}], ['a', {}], ['c', START], ['c', PAUSE], ['c', RETRY_NOW], ['b', START]],
    after: [['c', RESUME], ['b', SUCCESS]],
    calls: ['c 2', 'a 1'],
  },
  'quick-success': {
    before: [['a', { payload: 1 }], ['a', SUCCESS]],
    after: [['w', { after: ['a'] }], ['a', TRIGGER]],
    calls: ['a 1 1', 'w 1 results:a'],
  },
}

/** Returns once the step has been applied. A report is about the job's latest execution. */
export async function play(server, tools, name, [subject, given]) {
  const body = JSON.parse(JSON.stringify(given).replaceAll('NAME', name))
  const idOf = (job) => job && `{${name}}${job}`
  const job_id = idOf(subject)
  const [method, path] = subject.replaceAll('NAME', name).split(' ')
  if (path) return succeed(await http(server, method, path, body))
  const view = async () => (await http(server, 'GET', `/jobs/${encodeURIComponent(job_id)}`)).json
  if (body.reads) return until(async () => isMatch(await view(), body.reads), 20_000)
  if (!body.event) {
    const whole = body.op === undefined || body.op === 'debounce' ? { type: name, timeout: '36500d' } : {}
    const command = { ...body, ...whole, job_id, parent: idOf(body.parent), after: body.after?.map(idOf) }
    return succeed(await http(server, 'POST', '/batch', [command]))
  }
  const topic = (kind) => `${SERVER.namespace}.${kind}`
  const read = async () => JSON.stringify((await view()).history)
  const find = async () => (await tools.readJson(topic(`run.${name}`))).findLast((found) => found.job_id === job_id)
  const [{ scheduled_time, attempt, token }, history] = [await until(find), await read()]
  const value = JSON.stringify({ ...body, job_id, scheduled_time, attempt, token, owner: 'worker-1' })
  await tools.producer.send({ topic: topic('status'), partition: shardOf(job_id, SERVER.partitions) }, [
    { key: job_id, value },
  ])
  await until(async () => (await read()) !== history)
}

function isMatch(value, wanted) {
  return typeof wanted === 'object'
    ? Object.keys(wanted).every((name) => isMatch(value?.[name], wanted[name]))
    : value === wanted
}

function succeed({ status, json }) {
  if (status >= 300 || JSON.stringify(json).includes('"rejected"')) throw new Error(JSON.stringify(json))
}
