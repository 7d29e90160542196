// Uses `sentAt` and `committedAt` of the commands: Kafka stamped each at some time between the two.

export const ORDER_RULES = {
  *"a job's commands apply in the order in which Kafka took them"({ commands, jobsWithRefusals }) {
    const byId = new Map(commands.flatMap((command) => (command.commandId ? [[command.commandId, command]] : [])))
    for (const events of jobsWithRefusals.values()) {
      // A repeat is answered again, and only the first answer counts.
      const answered = [...new Set(events.flatMap(({ command_id }) => byId.get(command_id) ?? []))]
      for (const [index, command] of answered.entries()) {
        const overtaken = answered.slice(index + 1).find(({ committedAt }) => committedAt < command.sentAt)
        if (overtaken) yield `${command.commandId} overtook ${overtaken.commandId} of ${command.jobId}`
      }
    }
  },
}
