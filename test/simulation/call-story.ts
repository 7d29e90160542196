import { tieCommands } from '../../src/model/call-ties'
import { linksOfCommand } from '../../src/model/cycles'
import { Scenario } from './scenario'

export const without = (commands, ...jobIds) =>
  Object.fromEntries(Object.entries(commands).filter(([jobId]) => !jobIds.includes(jobId)))

/** For stories about jobs that are sent together. */
export class CallStory extends Scenario {
  #callCount = 0

  constructor() {
    super({ shardCount: 3 })
  }

  /** Ties commands, given by job id, as a client does. They come back by job id too, to be sent in any order. */
  tie(commands) {
    const given = Object.entries(commands).map(([jobId, values]) => ({
      jobId,
      text: JSON.stringify(values),
      links: linksOfCommand(jobId, values),
    }))
    const texts = tieCommands(given, () => `call-${++this.#callCount}`)
    return Object.fromEntries(given.map(({ jobId }, index) => [jobId, JSON.parse(texts[index])]))
  }

  /** Sends commands by job id, and lets the shards hear of them. */
  async sendAll(commands) {
    for (const [jobId, command] of Object.entries(commands)) this.world.produce('jobs', jobId, command)
    await this.wait('2s')
  }

  executionsOf(jobId) {
    return this.executions().filter(({ job_id }) => job_id === jobId)
  }

  async succeed(jobIds, result = null, details = {}) {
    const executions = this.executions()
    for (const jobId of [jobIds].flat()) {
      const execution = executions.findLast(({ job_id }) => job_id === jobId)
      this.world.report(execution, 'succeeded', { result: JSON.stringify(result), ...details })
    }
    await this.wait('1s')
  }

  async waitOf(jobId) {
    return (await this.job(jobId)).waiting_for
  }
}
