// The checker's rule about commands that are sent more than once.

const CHANGES = ['job.scheduled', 'job.updated', 'job.cancelled', 'job.deleted', 'job.paused', 'job.resumed']
/** A command that is refused for another cause, such as a calendar that is missing, may be applied once that is gone. */
const FINAL_REFUSALS = ['not_found', 'conflict']

export const REPEAT_RULES = {
  *'a repeated command changes nothing'({ jobs, clocksDiffer }) {
    // A clock that leaps a day ends the time for which a command id is remembered.
    if (clocksDiffer) return
    for (const [jobId, events] of jobs) {
      const answered = new Set()
      for (const { event, command_id, code } of events) {
        if (command_id === undefined) continue
        if (answered.has(command_id) && CHANGES.includes(event)) yield `${command_id} gave ${jobId} a later ${event}`
        if (event !== 'command.rejected' || FINAL_REFUSALS.includes(code)) answered.add(command_id)
      }
    }
  },
}
