import { ACTOR_HEADER, TYPES_HEADER } from '../../src/protocol/commands'
import { Scenario } from './scenario'

let story
beforeEach(() => void (story = new Scenario({ shardCount: 3 })))

const executionOf = (jobId) => story.executions().findLast(({ job_id }) => job_id === jobId)
const lastEvent = () => story.events().findLast(({ actor }) => actor)

async function sendAs(types, jobId, command) {
  const headers = types
    ? [ACTOR_HEADER, TYPES_HEADER].map((name, index) => ({ name, value: ['ada', types][index] }))
    : []
  story.world.produce('jobs', jobId, command, undefined, headers)
  await story.wait('800ms')
}
const asBilling = (jobId, command) => sendAs('bill.*', jobId, command)
const asAnyone = (jobId, command) => sendAs(null, jobId, command)
async function report(jobId, event, details) {
  await story.report(event, details, executionOf(jobId))
  await story.wait('800ms')
}

test.each([
  { type: 'bill.x' },
  { op: 'create', type: 'bill.x' },
  { op: 'debounce', type: 'bill.x', delay: '1s' },
  { op: 'update', type: 'bill.x' },
  { op: 'update', payload: 1 },
  ...['cancel', 'delete', 'pause', 'resume', 'trigger', 'retry', 'dismiss', 'callback'].map((op) => ({ op })),
  { op: 'pause', command_id: 'first' },
  { op: 'update', delay: 'soon' },
])("%j does nothing to another type's job, and tells nothing about it", async (command) => {
  await asAnyone('theirs', { type: 'payroll', delay: '1h', command_id: 'first' })
  const before = await story.job('theirs')
  await asBilling('theirs', command)
  expect(lastEvent()).toMatchObject({ event: 'command.rejected', code: 'forbidden', actor: 'ada' })
  expect(JSON.stringify(lastEvent())).not.toMatch(/payroll|PENDING/)
  expect(await story.job('theirs')).toEqual(before)
})

test.each([
  ['new', { type: 'payroll' }],
  ['mine', { op: 'update', type: 'payroll' }],
  ['new', { target: { topic: 'out' } }],
  ['new', { type: 'bill.x', target: { topic: 'out' } }],
  ['mine', { op: 'update', target: { topic: 'out' } }],
])('the job %s cannot be given %j', async (jobId, command) => {
  await asBilling('mine', { type: 'bill.x', delay: '1h' })
  expect(lastEvent()).toMatchObject({ event: 'job.scheduled', actor: 'ada' })
  await asBilling(jobId, command)
  expect(lastEvent()).toMatchObject({ event: 'command.rejected', code: 'forbidden' })
})

test("a job that has been moved to the sender's type does not bring its failed run along", async () => {
  await asAnyone('job', { type: 'payroll', max_attempts: 1 })
  await report('job', 'failed')
  const { scheduled_time } = executionOf('job')
  await asAnyone('job', { type: 'bill.x', delay: '1h' })
  await asBilling('job', { op: 'retry', scheduled_time, payload: 'mine' })
  expect(lastEvent()).toMatchObject({ code: 'forbidden' })
  await asBilling('job', { op: 'pause' })
  expect(lastEvent()).toMatchObject({ event: 'job.paused' })
})

test.each(['before', 'after'])("after gives no result of another type's job that is created %s", async (when) => {
  const runTheirs = async () => {
    await asAnyone('theirs', { type: 'payroll' })
    await report('theirs', 'succeeded', { result: '"salary"' })
  }
  if (when === 'before') await runTheirs()
  await asBilling('cancelled', { type: 'bill.x', after: ['theirs'] })
  await asBilling('runs', { type: 'bill.x', after: ['theirs'], if_failed: 'run' })
  if (when === 'after') await runTheirs()
  expect(await story.job('cancelled')).toMatchObject({ status: 'CANCELLED', dependencies: [{ state: 'forbidden' }] })
  expect(executionOf('runs')).toMatchObject({ failed_dependencies: ['theirs'] })
  expect(JSON.stringify(executionOf('runs'))).not.toContain('salary')
})

test("an operator's link to another type outlasts the owner's update", async () => {
  await asAnyone('theirs', { type: 'payroll' })
  await asAnyone('mine', { type: 'bill.x', after: ['theirs'] })
  await asBilling('mine', { op: 'update', payload: 1 })
  await report('theirs', 'succeeded', { result: '7' })
  expect(executionOf('mine').results).toEqual({ theirs: '7' })
})

test.each(['before', 'after'])('only allowed children count for a parent that is created %s them', async (when) => {
  const createParent = () => asAnyone('parent', { type: 'payroll', children: 2 })
  if (when === 'before') await createParent()
  await asBilling('intruder', { type: 'bill.x', parent: 'parent', max_attempts: 1 })
  await asBilling('late-intruder', { type: 'bill.x', parent: 'parent' })
  await sendAs('pay*', 'a', { type: 'payroll', parent: 'parent' })
  await asAnyone('b', { type: 'payroll', parent: 'parent' })
  await report('intruder', 'failed')
  if (when === 'after') await createParent()
  for (const jobId of ['late-intruder', 'b']) await report(jobId, 'succeeded')
  expect(executionOf('parent')).toBeUndefined()
  await report('a', 'succeeded')
  expect(executionOf('parent').children).toEqual({ succeeded: 2, failed: 0, cancelled: 0 })
  const refusal = (jobs) => ({
    job_id: 'parent',
    type: 'payroll',
    code: 'forbidden',
    field: 'parent',
    allowed_types: 'bill.*',
    error: expect.stringContaining(`parent: ${jobs} will not be counted`),
  })
  const refused = when === 'before' ? ['1 job', '1 job'] : ['2 jobs']
  expect(story.world.records('rejected')).toMatchObject(refused.map(refusal))
})

test.each(['started', 'succeeded', 'failed', 'snoozed'])(
  "a guessed token lets no %s reach another type's run",
  async (event) => {
    await asAnyone('theirs', { type: 'payroll' })
    await report('theirs', event, { type: 'bill.x', allowed_types: 'bill.*', checkpoint: '1' })
    await report('theirs', event, { type: 'bill.x', allowed_types: 'bill.*' })
    expect(await story.job('theirs')).toMatchObject({ status: 'QUEUED', history: [], checkpoint: null })
    await report('theirs', 'succeeded', { type: 'payroll', allowed_types: 'pay*' })
    expect(await story.job('theirs')).toMatchObject({ status: 'SUCCEEDED' })
  },
)

test("a heartbeat for a missing job aborts no other type's attempt", async () => {
  await asAnyone('{k}theirs', { type: 'payroll' })
  const { token } = executionOf('{k}theirs')
  const forged = { ...executionOf('{k}theirs'), job_id: '{k}missing' }
  await story.report('heartbeat', { type: 'bill.x', allowed_types: 'bill.*' }, forged)
  await story.wait('800ms')
  expect(story.world.records('control').map((abort) => abort.token)).toEqual([`bill.x:${token}`])
})

test("a follow-up has its worker's types", async () => {
  await asAnyone('theirs', { type: 'payroll', delay: '1h' })
  await asBilling('mine', { type: 'bill.x' })
  const follow_ups = [
    { job_id: 'theirs', op: 'cancel' },
    { job_id: 'mine', type: 'payroll' },
    { job_id: 'waiter', type: 'bill.x', after: ['theirs'] },
    { job_id: 'next', type: 'bill.y' },
  ]
  await report('mine', 'succeeded', { type: 'bill.x', allowed_types: 'bill.*', follow_ups })
  const refused = story.events().filter(({ code }) => code === 'forbidden')
  expect(refused.map(({ job_id }) => job_id).sort()).toEqual(['mine', 'theirs'])
  expect(await story.job('theirs')).toMatchObject({ status: 'PENDING' })
  expect(await story.job('waiter')).toMatchObject({ dependencies: [{ state: 'forbidden' }] })
  expect(await story.job('next')).toMatchObject({ status: 'QUEUED' })
})

test("a follow-up that names another type's job as its parent is told of in a refusal", async () => {
  await asAnyone('theirs', { type: 'payroll', children: 1 })
  await asBilling('mine', { type: 'bill.x' })
  const follow_ups = [{ job_id: 'child', type: 'bill.x', parent: 'theirs' }]
  await report('mine', 'succeeded', { type: 'bill.x', allowed_types: 'bill.*', follow_ups })
  await report('child', 'succeeded')
  expect(story.world.records('rejected')).toMatchObject([{ job_id: 'theirs', code: 'forbidden', field: 'parent' }])
  expect(await story.job('theirs')).toMatchObject({ status: 'PENDING', child_counts: { succeeded: 0 } })
})

test('a child that came and went before its parent counts once for the next job with that id', async () => {
  await asBilling('child', { type: 'bill.x', parent: 'parent' })
  await report('child', 'succeeded')
  await asBilling('child', { op: 'delete' })
  await asBilling('parent', { type: 'bill.x', children: 2 })
  await asBilling('parent', { op: 'delete' })
  await asBilling('parent', { type: 'bill.x', children: 2 })
  await asBilling('child', { type: 'bill.x', parent: 'parent' })
  await report('child', 'succeeded')
  expect(await story.job('parent')).toMatchObject({ status: 'PENDING', child_counts: { succeeded: 1 } })
})

test.each([
  ['bill.*', null],
  [null, 'bill.*'],
  ['bill.*', 'bill.x'],
])('a child that is made by %s and again by %s, before its parent, counts once', async (...senders) => {
  for (const [index, types] of senders.entries()) {
    if (index > 0) await asAnyone('child', { op: 'delete' })
    await sendAs(types, 'child', { type: 'bill.x', parent: 'parent', max_attempts: 1 })
    await report('child', ['failed', 'succeeded'][index])
  }
  await asAnyone('parent', { type: 'bill.x', children: 2 })
  expect(await story.job('parent')).toMatchObject({ status: 'PENDING', child_counts: { succeeded: 1, failed: 0 } })
})

test("a role's child that comes before its parent counts once, even if it is forgotten and made again", async () => {
  story = new Scenario({ shardCount: 3, retentionMs: 2000 })
  for (let count = 0; count < 2; count++) {
    await asBilling('child', { type: 'bill.x', parent: 'parent' })
    await report('child', 'succeeded')
    await story.wait('5s')
    expect(await story.job('child')).toBeNull()
  }
  await asBilling('parent', { type: 'bill.x', children: 2 })
  expect(await story.job('parent')).toMatchObject({ status: 'PENDING', child_counts: { succeeded: 1 } })
})
