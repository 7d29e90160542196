// The checker's stories about ids that are used again, and about roles. See checker-stories.ts.
import { HistoryWriter } from '../support/history-writer'

const story = () => new HistoryWriter()
const [OWN, FOREIGN] = [
  { type: 't', types: ['t'] },
  { type: 'u', types: ['u'] },
]
const REFUSAL_OF_CHILD = { code: 'forbidden', error: 'parent: 1 job will not be counted' }

export const LINK_STORIES = [
  [
    'a job does not run on what a call has changed, before its own command of that call',
    "its old version takes a step's new result",
    (isWrong) =>
      story()
        .schedule('b', { after: ['a'] })
        .schedule('a', { call: 1 })
        .run('a')
        .if(isWrong, (story) => story.run('b', { results: { a: '1' } }))
        .command('b', 'upsert', isWrong ? 'job.scheduled' : 'job.updated', 'PENDING', {
          after: ['a'],
          call: 1,
          time: 200,
        })
        .wait(200)
        .run('b', { results: { a: '1' } }),
  ],
  [
    'a job waits for a call only while a command of it is missing',
    'it goes on waiting',
    (isWrong) =>
      story()
        .schedule('a', { call: 1 })
        .schedule('b', { after: ['a'], call: 1 })
        .read('b', { status: 'PENDING', waiting_for: { reason: isWrong ? 'call' : 'jobs' } })
        .run('a')
        .run('b', { results: { a: '1' } }),
  ],
  [
    'a parent waits for the children that were sent again with it',
    "a child's earlier run completes its count",
    (isWrong) =>
      story()
        .schedule('parent', { children: 2 })
        .schedule('a', { parent: 'parent' })
        .run('a')
        .command('parent', 'upsert', 'job.updated', 'PENDING', { children: 2, call: 1 })
        .schedule('b', { parent: 'parent', call: 1 })
        .run('b')
        .if(isWrong, (story) => story.run('parent'))
        .schedule('a', { parent: 'parent', call: 1 })
        .run('a')
        .if(!isWrong, (story) => story.run('parent')),
  ],
  [
    'a job never starts before what it waits for has ended',
    'it takes the last run of a job that the same call schedules anew',
    (isWrong) =>
      story()
        .schedule('a')
        .run('a')
        .schedule('b', { after: ['a'], call: 1 })
        .schedule('a', { call: 1 })
        .if(isWrong, (story) => story.run('b', { results: { a: '1' } }).run('a'))
        .if(!isWrong, (story) => story.run('a').run('b', { results: { a: '1' } })),
  ],
  [
    'a job never starts before what it waits for has ended',
    "it gets the result of another role's job",
    (isWrong) =>
      story()
        .schedule('a', OWN)
        .run('a')
        .schedule('b', { after: ['a'], ...(isWrong ? FOREIGN : OWN) })
        .run('b', { results: { a: '1' } }),
  ],
  [
    'a role is refused exactly the types that it lacks',
    "it replaces another role's job",
    (isWrong) =>
      story()
        .schedule('a', OWN)
        .run('a')
        .if(isWrong, (story) => story.schedule('a', FOREIGN).run('a'))
        .if(!isWrong, (story) => story.forbid('a', FOREIGN.types)),
  ],
  [
    'a role is refused exactly the types that it lacks',
    'it is refused its own',
    (isWrong) => story().forbid('a', (isWrong ? OWN : FOREIGN).types),
  ],
  [
    "a parent says when it does not count another role's child",
    'it says nothing',
    (isWrong) =>
      story()
        .schedule('parent', { ...OWN, children: 1 })
        .schedule('child', { ...FOREIGN, parent: 'parent' })
        .if(!isWrong, (story) => story.event('command.rejected', 'parent', 'PENDING', REFUSAL_OF_CHILD))
        .run('child')
        .cancel('parent'),
  ],
  [
    'a parent runs exactly when its own children have ended',
    "it counts another role's child",
    (isWrong) =>
      story()
        .schedule('parent', { ...OWN, children: 1 })
        .schedule('child', { ...(isWrong ? FOREIGN : OWN), parent: 'parent' })
        .runAll('child', 'parent'),
  ],
]
