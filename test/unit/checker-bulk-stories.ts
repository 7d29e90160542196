// The checker's stories about bulk operations. See checker-stories.ts.
import { HistoryWriter } from '../support/history-writer'

const story = (facts) => new HistoryWriter(facts)
const PAUSE = { id: 'pause', op: 'pause' }
const UNDO = { id: 'undo', op: 'resume', undoes: 'pause' }

export const BULK_STORIES = [
  [
    'undoing a bulk pause resumes its jobs, and no others',
    'a command has paused the job again since',
    (isWrong) =>
      story({ bulks: [PAUSE, UNDO] })
        .schedule('a')
        .event('job.paused', 'a', 'PAUSED', { bulk: PAUSE })
        .if(isWrong, (story) => story.command('a', 'pause', 'job.unchanged', 'PAUSED'))
        .event('job.resumed', 'a', 'PENDING', { bulk: UNDO })
        .run('a'),
  ],
  [
    'a bulk cancel leaves alone what was cancelled before it',
    'it began after the dependency had failed',
    (isWrong) =>
      story()
        .schedule('a')
        .schedule('b', { after: ['a'] })
        .cancel('a')
        .event('run.cancelled', 'b', 'CANCELLED', { code: 'dependency_failed' })
        .event('job.cancelled', 'b', 'CANCELLED', { bulk: { createdAt: isWrong ? 45 : 25 } }),
  ],
]
