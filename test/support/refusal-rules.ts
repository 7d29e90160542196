// The checker's rule for refusals. It needs `rejected`, the committed records of that topic, in the history.

export const REFUSAL_RULES = {
  /** That every command is answered at all is the rule "no acknowledged command is lost". */
  *'no refusal is silent'({ serverEvents, rejected }) {
    if (!rejected) return
    const kept = new Map()
    for (const record of rejected) {
      if (kept.has(record.event_id)) yield `${record.event_id} is kept twice`
      kept.set(record.event_id, record)
    }
    for (const event of serverEvents.filter(({ event }) => event === 'command.rejected')) {
      const record = kept.get(event.event_id)
      kept.delete(event.event_id)
      const name = event.command_id ?? `a command for ${event.job_id}`
      if (!record) yield `${name} was refused as ${event.code}, and is not kept`
      else if (['job_id', 'code', 'error', 'command_id', 'sent_by'].some((field) => record[field] !== event[field])) {
        yield `${name} is kept as ${JSON.stringify(record)}`
      } else if (event.command_id && !record.command?.includes(event.command_id)) {
        yield `${name} is kept without its text`
      }
    }
    for (const { job_id, code } of kept.values()) yield `${job_id} has a kept ${code} that never took place`
  },
}
