// The checker's rules for senders whose role has only some types. awaited-jobs.ts knows what a role does to links.

import { defines, mayUse } from './job-lives'

export const ACCESS_RULES = {
  *'a role is refused exactly the types that it lacks'({ serverEvents }) {
    for (const event of serverEvents.filter(({ command }) => command)) {
      const { command, code, status, before, mayBeForgotten } = event
      const namedTypes = [command.fields?.type, command.fields?.target && 'message'].filter(Boolean)
      if (code === 'forbidden') {
        const types = [...namedTypes, ...before.definitions.map(({ type }) => type)]
        if (status !== undefined) yield `the refusal of ${command.commandId} shows its job`
        if (types.every((type) => mayUse(command, type))) yield `${command.commandId} was forbidden`
      } else if (status !== undefined) {
        const types = [...(defines(event) ? namedTypes : []), !mayBeForgotten && before.definition.type].filter(Boolean)
        if (!types.every((type) => mayUse(command, type))) yield `${command.commandId} reached ${event.job_id}`
      }
    }
  },

  *"a parent says when it does not count another role's child"({ serverEvents, jobs, awaited }) {
    const joins = serverEvents.filter((event) => defines(event) && event.job.definition.parent !== undefined)
    const refusals = serverEvents.filter(({ code, error }) => code === 'forbidden' && error?.includes('not be counted'))
    for (const { job_id, type } of refusals) {
      const isForeign = ({ job, command }) => job.definition.parent === job_id && !mayUse(command, type)
      if (!joins.some(isForeign)) yield `${job_id} refused children that it may have`
    }
    for (const { job_id, job, before, command, committedAt } of joins) {
      const { parent } = job.definition
      const heardBy = awaited.heardBy(committedAt)
      const events = jobs.get(parent) ?? []
      if (parent === before.definition.parent || events.some(({ type }) => mayUse(command, type))) continue
      if (!awaited.existsThroughout(parent, committedAt, heardBy)) continue
      if (!refusals.some((refusal) => refusal.job_id === parent && refusal.committedAt >= committedAt)) {
        yield `${parent} said nothing of ${job_id}`
      }
    }
  },
}
