import { HistoryWriter } from '../support/history-writer'

const story = () => new HistoryWriter()

/** As in checker-stories.ts. */
export const LONG_JOB_STORIES = [
  [
    'an attempt gets the latest checkpoint of its own run',
    'a new job gets the checkpoint of another',
    (isWrong) =>
      story()
        .schedule('a')
        .run('a')
        .schedule('b')
        .run('b', isWrong && { checkpoint: '1' }),
  ],
  [
    'each callback ends one wait, in order',
    'a run goes on with no callback',
    (isWrong) =>
      story()
        .schedule('a')
        .dispatch('a')
        .event('run.retrying', 'a', 'PENDING', { code: 'callback' })
        .if(!isWrong, (story) => story.command('a', 'callback', 'job.updated', 'PENDING'))
        .run('a', { callback: '1' }),
  ],
  [
    'a run is overdue once, if and only if it misses its time',
    'a run fails with no alert',
    (isWrong) =>
      story()
        .schedule('a', { alert_after: '1h' })
        .dispatch('a')
        .if(!isWrong, (story) => story.event('run.overdue', 'a', 'RUNNING', { code: 'failed' }))
        .fail('a'),
  ],
]
