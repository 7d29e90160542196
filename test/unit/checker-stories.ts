// Short histories for the checker's tests. Each can be told rightly, or with one thing wrong.
import { HistoryWriter } from '../support/history-writer'
import { BULK_STORIES } from './checker-bulk-stories'
import { LINK_STORIES } from './checker-link-stories'
import { LONG_JOB_STORIES } from './checker-long-job-stories'

const story = (facts) => new HistoryWriter(facts)
const withLimits = (limits) => story({ pacing: { t: limits }, shardOf: () => 0 })
const inOrder = (isWrong, ...jobIds) => (isWrong ? jobIds.toReversed() : jobIds)
const counts = (succeeded, unfinished = 0) => ({ unfinished, succeeded, failed: 0, cancelled: 0 })
const FINAL = { isFinal: true }

/** [rule, what goes wrong, a function that tells the story wrongly or rightly] */
export const STORIES = [
  ...BULK_STORIES,
  ...LINK_STORIES,
  ...LONG_JOB_STORIES,
  [
    'a paused job starts nothing until it is resumed',
    'its own follow-up ends the pause',
    (isWrong) =>
      story()
        .schedule('a')
        .dispatch('a')
        .command('a', 'pause', 'job.paused', 'PAUSED')
        .succeed('a')
        .atOnce.schedule('a', { sentBy: 'a' })
        .if(!isWrong, (story) => story.command('a', 'resume', 'job.resumed', 'PENDING'))
        .run('a'),
  ],
  [
    'a paused job starts nothing until it is resumed',
    'a debounced job loses its pause when its run ends',
    (isWrong) =>
      story()
        .command('a', 'debounce', 'job.scheduled', 'PENDING', { time: 10 })
        .dispatch('a')
        .command('a', 'pause', 'job.paused', 'PAUSED')
        .succeed('a')
        .if(!isWrong, (story) => story.command('a', 'resume', 'job.resumed', 'SUCCEEDED'))
        .command('a', 'debounce', 'job.scheduled', 'PENDING', { time: 50 })
        .run('a'),
  ],
  [
    'a paused job starts nothing until it is resumed',
    'a trigger is good for a second attempt',
    (isWrong) =>
      story()
        .schedule('a')
        .command('a', 'pause', 'job.paused', 'PAUSED')
        .command('a', 'trigger', 'job.updated', 'PAUSED')
        .dispatch('a')
        .if(isWrong, (story) => story.event('run.retrying', 'a', 'PAUSED').dispatch('a'))
        .succeed('a'),
  ],
  [
    "a status agrees with the job's history",
    'a skipped run hides a failure',
    (isWrong) =>
      story()
        .schedule('a', { every: '10ms' })
        .dispatch('a')
        .fail('a', 'PENDING')
        .event('run.skipped', 'a', isWrong ? 'SUCCEEDED' : 'FAILED', { scheduled_time: 20 }),
  ],
  [
    "a status agrees with the job's history",
    'a job that never ran has succeeded',
    (isWrong) =>
      story()
        .schedule('a', { every: '10ms' })
        .event('run.skipped', 'a', isWrong ? 'SUCCEEDED' : 'CANCELLED'),
  ],
  [
    "a status agrees with the job's history",
    'a read has another status than the events',
    (isWrong) =>
      story()
        .schedule('a')
        .cancel('a')
        .read('a', { status: isWrong ? 'FAILED' : 'CANCELLED' }, FINAL),
  ],
  [
    'a run that expires after a failed attempt has failed',
    'it is skipped',
    (isWrong) => {
      const failing = story().schedule('a').dispatch('a').event('run.retrying', 'a', 'PENDING', { code: 'timeout' })
      const expired = { code: 'expired' }
      return isWrong ? failing.event('run.skipped', 'a', 'CANCELLED', expired) : failing.fail('a', 'FAILED', expired)
    },
  ],
  [
    'the last debounce is in the last run',
    'its own follow-up replaces the pending run',
    (isWrong) =>
      story()
        .schedule('a')
        .dispatch('a')
        .command('a', 'debounce', 'job.updated', 'QUEUED', { time: 40 })
        .event('run.cancelled', 'a', 'PENDING', { scheduled_time: 10 })
        .if(isWrong, (story) => story.command('a', 'upsert', 'job.updated', 'PENDING', { sentBy: 'a' }))
        .run('a'),
  ],
  [
    "an update leaves a debounced job's attempt alone",
    'it cancels the attempt',
    (isWrong) =>
      story()
        .command('a', 'debounce', 'job.scheduled', 'PENDING', { time: 10 })
        .dispatch('a')
        .if(isWrong, (story) => story.event('run.cancelled', 'a', 'PENDING').atOnce)
        .command('a', 'update', 'job.updated', 'QUEUED', { max_attempts: 2 })
        .succeed('a'),
  ],
  [
    'an ordered key runs in order',
    "a producer's clock is behind",
    (isWrong) =>
      withLimits({ ordered: true })
        .schedule('{k}a')
        .schedule('{k}b', { time: 1 })
        .runAll(...inOrder(isWrong, '{k}a', '{k}b')),
  ],
  [
    'an ordered key runs in order',
    'a pause loses the place',
    (isWrong) =>
      withLimits({ ordered: true })
        .schedule('{k}b', { run_at: 10, time: 10 })
        .schedule('{k}a', { run_at: 10, time: 10 })
        .command('{k}b', 'pause', 'job.paused', 'PAUSED')
        .command('{k}b', 'resume', 'job.resumed', 'PENDING')
        .runAll(...inOrder(isWrong, '{k}b', '{k}a')),
  ],
  [
    'an ordered key runs in order',
    'a trigger loses the place',
    (isWrong) =>
      withLimits({ ordered: true })
        .schedule('{k}a')
        .schedule('{k}b')
        .command('{k}a', 'trigger', 'job.updated', 'PENDING', { time: 30 })
        .runAll(...inOrder(isWrong, '{k}a', '{k}b')),
  ],
  [
    'an ordered key runs in order',
    'a strict key goes past a failed run',
    (isWrong) =>
      withLimits({ ordered: 'strict' })
        .schedule('{k}a')
        .schedule('{k}b')
        .dispatch('{k}a')
        .fail('{k}a')
        .if(!isWrong, (story) => story.command('{k}a', 'dismiss', 'job.updated', 'FAILED'))
        .run('{k}b'),
  ],
  [
    'an ordered key starts nothing in the middle of a bulk operation',
    'a job starts between two pauses',
    (isWrong) => {
      const bulk = { id: 'bulk' }
      return withLimits({ ordered: true })
        .schedule('{k}a')
        .schedule('{k}b')
        .event('job.paused', '{k}a', 'PAUSED', { bulk })
        .if(isWrong, (story) => story.dispatch('{k}b'))
        .event('job.paused', '{k}b', 'PAUSED', { bulk })
        .cancel('{k}a')
        .cancel('{k}b')
    },
  ],
  [
    'a key is never over its concurrency',
    'two attempts are in flight',
    (isWrong) =>
      withLimits({ concurrency: isWrong ? 1 : 2 })
        .schedule('{k}a')
        .schedule('{k}b')
        .dispatch('{k}a')
        .run('{k}b')
        .succeed('{k}a'),
  ],
  [
    'a key is never over its rate',
    'two starts are too close',
    (isWrong) => {
      const starts = [0, isWrong ? 99 : 100].map((at) => ({ job_id: '{k}a', type: 't', at }))
      return Object.assign(withLimits({ rate: { count: 1, periodMs: 100 } }), { starts })
    },
  ],
  [
    'no key is starved',
    'another key goes first again and again',
    (isWrong) => {
      const flood = [1, 2, 3, 4].map((number) => `{big}${number}`)
      const waiting = flood.reduce((story, jobId) => story.schedule(jobId), withLimits({}).schedule('{small}a'))
      return waiting.runAll(...inOrder(isWrong, '{small}a', ...flood))
    },
  ],
  [
    'no key is held for ever',
    'an attempt never ends',
    (isWrong) =>
      withLimits({})
        .schedule('{k}a')
        .dispatch('{k}a')
        .if(!isWrong, (story) => story.succeed('{k}a')),
  ],
  [
    'a job is cancelled only while what it waits for has failed',
    'it stays cancelled after the failed job has succeeded',
    (isWrong) =>
      story()
        .schedule('a')
        .schedule('b', { after: ['a'] })
        .dispatch('a')
        .fail('a')
        .event('run.cancelled', 'b', 'CANCELLED', { code: 'dependency_failed' })
        .schedule('a')
        .run('a')
        .if(!isWrong, (story) => story.event('run.reopened', 'b', 'PENDING').run('b', { results: { a: '1' } })),
  ],
  [
    'a parent runs exactly when its own children have ended',
    'its second round does not wait',
    (isWrong) =>
      story()
        .schedule('parent', { children: 1 })
        .schedule('a', { parent: 'parent' })
        .runAll('a', 'parent')
        .schedule('b', { parent: 'parent' })
        .schedule('parent', { children: 1 })
        .runAll(...inOrder(isWrong, 'b', 'parent')),
  ],
  [
    'a parent runs exactly when its own children have ended',
    'it goes on waiting, as it was deleted and has forgotten them',
    (isWrong) =>
      story()
        .schedule('parent', { children: 2 })
        .schedule('a', { parent: 'parent' })
        .run('a')
        .cancel('parent', 'delete')
        .schedule('parent', { children: 1 })
        .if(isWrong, (story) => story.read('parent', { waiting_for: { reason: 'children' }, child_counts: counts(0) }))
        .run('parent'),
  ],
  [
    'a parent counts each child once',
    'a child that has moved away and back counts twice',
    (isWrong) =>
      story()
        .schedule('parent', { children: 3 })
        .schedule('a', { parent: 'parent' })
        .run('a')
        .schedule('a', { parent: 'other' })
        .command('a', 'update', 'job.updated', 'PENDING', { parent: 'parent' })
        .run('a')
        .read('parent', { waiting_for: { reason: 'children' }, child_counts: counts(isWrong ? 2 : 1) })
        .cancel('parent'),
  ],
  [
    'a parent counts each child once',
    "a deleted child counts for a later job with its parent's id",
    (isWrong) =>
      story()
        .schedule('a', { parent: 'parent' })
        .run('a')
        .schedule('parent', { children: 2 })
        .cancel('parent', 'delete')
        .command('a', 'delete', 'job.deleted', 'SUCCEEDED')
        .schedule('parent', { children: 2 })
        .read('parent', { waiting_for: { reason: 'children' }, child_counts: counts(Number(isWrong)) })
        .cancel('parent'),
  ],
  [
    'a deleted id is in no read',
    'it is among the waiters of another job',
    (isWrong) =>
      story()
        .schedule('a')
        .schedule('b', { after: ['a'] })
        .cancel('b', 'delete')
        .cancel('a')
        .read('a', { status: 'CANCELLED', waiters: isWrong ? ['b'] : [] }, FINAL)
        .read('b', undefined, FINAL),
  ],
  [
    'a deleted id is in no read',
    'it is in a list',
    (isWrong) =>
      story({ listed: { 'failed runs': isWrong ? ['a'] : [] } })
        .schedule('a')
        .cancel('a', 'delete'),
  ],
  [
    'a deleted id is in no row',
    'it is in the row of a job that does not name it',
    (isWrong) =>
      story({ rows: [{ key: 'jsecond', text: 'jsecond first' }] })
        .schedule('first')
        .schedule('second', isWrong ? {} : { after: ['first'] })
        .cancel('second')
        .cancel('first', 'delete'),
  ],
  [
    'a final read gets an answer',
    'it gets none',
    (isWrong) => story().read('a', undefined, { ...FINAL, ...(isWrong && { outcome: null }) }),
  ],
  [
    'no read is stale',
    'it misses a job',
    (isWrong) =>
      story()
        .schedule('a')
        .read('a', isWrong ? undefined : {})
        .run('a'),
  ],
  [
    'no read is stale',
    'it shows a deleted job',
    (isWrong) =>
      story()
        .schedule('a')
        .cancel('a', 'delete')
        .read('a', isWrong ? {} : undefined),
  ],
  [
    'a success keeps the logs that it reported',
    'the last line is lost',
    (isWrong) => {
      const history = [{ outcome: 'succeeded', result: '"t1"', logs: isWrong ? ['a'] : ['a', 'b'] }]
      const reports = [{ event: 'attempt.succeeded', job_id: 'a', token: 't1', logs: 'a\nb' }]
      return Object.assign(story().schedule('a').run('a').read('a', { status: 'SUCCEEDED', history }), { reports })
    },
  ],
  [
    'a job reads back as it ended',
    'its result is lost',
    (isWrong) => {
      const history = [{ outcome: 'succeeded', result: isWrong ? null : '1' }]
      return story().schedule('a').run('a').read('a', { status: 'SUCCEEDED', history }, FINAL)
    },
  ],
  [
    "a job's commands apply in the order in which Kafka took them",
    'they are swapped, and are not of the same millisecond',
    (isWrong) => {
      const swapped = story().schedule('a').cancel('a')
      Object.assign(swapped.commands[1], { sentAt: isWrong ? 4 : 5, committedAt: isWrong ? 4 : 5 })
      return swapped
    },
  ],
  [
    'no scheduled run is lost',
    'a job uses up its runs before its announced time, though no clock was put back',
    (isWrong) =>
      story({ clocksDiffer: !isWrong })
        .schedule('a', { every: '10ms', max_runs: 1, time: 5000 })
        .dispatch('a', {}, 20)
        .event('job.exhausted', 'a', 'QUEUED', { code: 'max_runs' })
        .succeed('a'),
  ],
  [
    'a success counts for the runs that are due after it',
    'a run is skipped, and the success is not from before its run was reopened',
    (isWrong) => {
      const reopened = story().schedule('a', { every: '1s', overlap: 'skip' }).dispatch('a').fail('a', 'PENDING')
      reopened.event('run.reopened', 'a', 'PENDING').dispatch('a')
      reopened.reports = [{ ...reopened.executions[Number(isWrong)], event: 'attempt.succeeded', committedAt: 55 }]
      return reopened.event('run.skipped', 'a', 'QUEUED', { code: 'overlap', scheduled_time: 60 }).succeed('a')
    },
  ],
  [
    'nothing is dispatched while its calendar is closed',
    'the calendar had not opened by the time that the step reached Kafka',
    (isWrong) =>
      story({ closedSpans: { day: [{ from: 0, until: 25 }] } })
        .schedule('a', { calendar: 'day' })
        .run('a', { writtenAt: isWrong ? 24 : 25 }),
  ],
]
