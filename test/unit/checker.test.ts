import { check, RULE_NAMES } from '../support/checker'
import { STORIES } from './checker-stories'

/** One job that succeeds on a retry, one that fails, and a recurring one that is cancelled. */
function soundHistory() {
  let count = 0
  const event = (event, job_id, scheduled_time, status, more) => ({
    event,
    job_id,
    scheduled_time,
    status,
    at: scheduled_time,
    event_id: `e${++count}`,
    ...more,
  })
  const execution = (job_id, scheduled_time) => ({
    job_id,
    scheduled_time,
    timestamp: scheduled_time,
    writtenAt: scheduled_time,
    token: `t${++count}`,
    payload: '1.10',
  })
  return {
    commands: ['a', 'b', 'c'].map((jobId) => ({ jobId, commandId: `make-${jobId}`, fields: {}, payload: '1.10' })),
    events: [
      event('job.scheduled', 'a', 100, 'PENDING', { command_id: 'make-a' }),
      event('run.queued', 'a', 100, 'QUEUED'),
      event('run.retrying', 'a', 100, 'PENDING', { next_run_at: 200 }),
      event('run.queued', 'a', 100, 'QUEUED', { at: 200 }),
      { event: 'attempt.succeeded', job_id: 'a', scheduled_time: 100 },
      event('run.succeeded', 'a', 100, 'SUCCEEDED'),
      event('job.scheduled', 'b', 100, 'PENDING', { command_id: 'make-b' }),
      event('run.queued', 'b', 100, 'QUEUED'),
      event('run.failed', 'b', 100, 'FAILED'),
      event('job.scheduled', 'c', 10, 'PENDING', { command_id: 'make-c' }),
      event('run.skipped', 'c', 10, 'PENDING'),
      event('run.skipped', 'c', 20, 'PENDING'),
      event('run.cancelled', 'c', 30, 'CANCELLED'),
      event('job.cancelled', 'c', undefined, 'CANCELLED'),
    ],
    executions: [execution('a', 100), execution('a', 100), execution('b', 100)],
    deadLetters: [{ job_id: 'b', scheduled_time: 100 }],
    periods: { c: 10 },
  }
}

const BREAKAGES = [
  [
    "a job's commands apply in the order in which Kafka took them",
    ({ commands, events }) => {
      Object.assign(commands[0], { sentAt: 2 })
      commands.push({ jobId: 'a', commandId: 'earlier', committedAt: 1 })
      events.push({ event: 'job.unchanged', job_id: 'a', command_id: 'earlier', event_id: 'late' })
    },
  ],
  ['no acknowledged command is lost', ({ commands }) => commands.push({ jobId: 'd', commandId: 'make-d' })],
  ['no scheduled run is lost', ({ events }) => events.splice(7, 2)],
  ['no occurrence is lost', ({ events }) => events.splice(11, 1)],
  ['nothing is early', ({ executions }) => executions[0].timestamp--],
  ['nothing is early', ({ events }) => events[3].at--],
  ['each execution is published once', ({ executions }) => (executions[1].token = executions[0].token)],
  ['each execution is published once', ({ executions }) => executions.push({ ...executions[2], token: 'extra' })],
  ['each execution is published once', ({ executions }) => executions.pop()],
  ['each event is published once', ({ events }) => events.push(events.at(-1))],
  [
    "a run's events are in order, and it ends once",
    ({ events }) => events.push({ ...events[5], event: 'run.cancelled', event_id: 'extra' }),
  ],
  ["a run's events are in order, and it ends once", ({ events }) => events.splice(1, 2, events[2], events[1])],
  [
    'only a scheduled job runs',
    ({ events }) => events.push({ ...events.at(-1), event: 'run.queued', scheduled_time: 40, event_id: 'extra' }),
  ],
  [
    'a command counts for the runs that are due after it',
    ({ commands, events }) => {
      commands.push({ jobId: 'b', commandId: 'cancel-b', committedAt: 99 })
      events.push({ event: 'command.rejected', job_id: 'b', command_id: 'cancel-b', event_id: 'extra' })
    },
  ],
  [
    'a success counts for the runs that are due after it',
    (history) => {
      history.reports = [{ ...history.executions[2], event: 'attempt.succeeded', committedAt: 150 }]
      history.events.splice(8, 0, {
        ...history.events[7],
        event: 'run.skipped',
        code: 'overlap',
        scheduled_time: 200,
        event_id: 'extra',
      })
    },
  ],
  ['a paused job starts nothing until it is resumed', ({ events }) => (events[0].status = 'PAUSED')],
  [
    'runs overlap only if they may',
    (history) => {
      history.commands[0].fields = { every: '50ms', overlap: 'skip' }
      history.executions.push({ ...history.executions[0], scheduled_time: 50 })
      history.events.splice(2, 0, { ...history.events[1], scheduled_time: 50, event_id: 'extra' })
    },
  ],
  ['a success is reported by a worker', ({ events }) => events.splice(4, 1)],
  ['each failed run has one dead letter', ({ deadLetters }) => deadLetters.pop()],
  ['a payload arrives as it was sent', ({ executions }) => (executions[0].payload = '1.1')],
  [
    'the last debounce is in the last run',
    ({ commands, events }) => [(commands[2].op = 'debounce'), events.splice(10)],
  ],
  [
    'the last debounce is in the last run',
    (history) => {
      Object.assign(history.commands[1], { op: 'debounce', payload: '2' })
    },
  ],
  ['no attempt is dispatched after its run has expired', ({ commands }) => (commands[0].fields.expire_after = '50ms')],
  [
    'nothing is dispatched while its calendar is closed',
    (history) => {
      history.commands[1].fields.calendar = 'day'
      history.closedSpans = { day: [{ from: 50, until: 150 }] }
    },
  ],
  [
    'no handler starts for a run that has ended',
    (history) => {
      history.seenAt = new Map([[history.events[8].event_id, 150]])
      history.handlerStarts = [{ job_id: 'b', scheduled_time: 100, at: 1151 }]
    },
  ],
  [
    'no handler starts while its calendar is closed',
    (history) => {
      history.commands[1].fields.calendar = 'day'
      Object.assign(history, {
        closedSpans: { day: [{ from: 110, until: 150 }] },
        handlerStarts: [{ job_id: 'b', scheduled_time: 100, token: history.executions[2].token, at: 120 }],
        seenAt: new Map(),
      })
    },
  ],
  [
    'a repeated command changes nothing',
    ({ events }) => events.push({ ...events[0], event: 'job.updated', event_id: 'extra' }),
  ],
  ['a deleted job stays deleted', ({ events }) => (events[7].event = 'job.deleted')],
  ['a job never starts before what it waits for has ended', ({ commands }) => (commands[0].fields.after = ['b'])],
  [
    'a parent counts each child once',
    (history) => {
      history.commands[0].fields.parent = 'b'
      history.commands[1].fields.children = 1
      history.executions[2].children = { succeeded: 2, failed: 0, cancelled: 0 }
    },
  ],
  [
    'each follow-up of a success that ends a run is applied once',
    (history) => (Object.assign(history, { followUps: [{ commandId: 'next', result: '1' }] }).events[5].result = '1'),
  ],
  [
    'no refusal is silent',
    (history) => {
      history.rejected = []
      history.events.push({ event: 'command.rejected', job_id: 'x', event_id: 'refusal', code: 'not_found' })
    },
  ],
  ['every wait ends, or is named by a finding', ({ events }) => events.splice(5, 1)],
  ['every wait ends, or is named by a finding', ({ events }) => (events.at(-1).status = 'PENDING')],
]

test('a sound history passes', () => {
  expect(check(soundHistory())).toEqual([])
})

test.each(BREAKAGES)('it notices a history that breaks "%s"', (rule, breakIt) => {
  const history = soundHistory()
  breakIt(history)
  expect(check(history).map((finding) => finding.split(':')[0])).toContain(rule)
})

test('with outcomes only, it needs no run.queued and still counts executions and endings', () => {
  const history = { ...soundHistory(), outcomesOnly: true }
  history.events = history.events.filter(({ event }) => event !== 'run.queued')
  expect(check(history)).toEqual([])
  history.executions.push({ ...history.executions[0], token: 'extra' })
  history.events.push({ ...history.events.find(({ event }) => event === 'run.failed'), event_id: 'extra' })
  expect(check(history)).toEqual(
    expect.arrayContaining([
      'each execution is published once: a@100 has 3 executions, and not 1 to 2',
      "a run's events are in order, and it ends once: b@100 has run.failed after run.failed",
    ]),
  )
})

describe.each(STORIES)('%s: %s', (rule, _, tell) => {
  test('holds of the right story', () => expect(check(tell(false))).toEqual([]))
  test('is broken by the wrong one', () => {
    expect(check(tell(true)).map((finding) => finding.split(':')[0])).toContain(rule)
  })
})

test('every rule has a history that breaks it', () => {
  expect(new Set([...BREAKAGES, ...STORIES].map(([rule]) => rule))).toEqual(new Set(RULE_NAMES))
})
