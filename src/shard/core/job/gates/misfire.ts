import { recurs } from '../../../../model/definition'
import type { Hold } from '../job'
import { isMissed } from '../schedule/misfires'
import type { Gate } from './gate'

const MISFIRE_HOLD: Hold = { reason: 'misfire' }

/** The misfire policy is about all occurrences until the shard came back, so it needs the job's commands until then. */
export const misfireGate: Gate = {
  judge(job, run, context) {
    if (run.stage !== 'next' || !recurs(job.definition) || job.isPaused || !isMissed(job, run.dueAt, context)) {
      return null
    }
    return context.hasInputsUpTo('commands', context.resumedAtOf(job.definition.type)) ? null : MISFIRE_HOLD
  },
}
