import { parseDuration } from '../../src/model/time/duration'
import { START, World } from './world'

/** Long enough for anything that is due to be applied. */
const MOMENT_MS = 100

/** One shard with no faults, for tests that read as a story. It starts at 09:00 on 1 January 2027. */
export class Scenario {
  #seen = 0

  constructor(options) {
    this.world = new World(options)
    this.server = this.world.servers[0]
  }

  wait(duration) {
    return this.world.time.run(parseDuration(duration))
  }

  /** Waits until a little after this long past 09:00. */
  until(duration) {
    return this.world.time.run(START + parseDuration(duration) + MOMENT_MS - this.world.now())
  }

  async send(command, jobId = 'job') {
    this.world.produce('jobs', jobId, command)
    await this.world.time.run(this.world.time.elapsedMs === 0 ? 3 * MOMENT_MS : MOMENT_MS)
  }

  /** Reports on the latest execution, unless another is given. */
  async report(event, details = {}, execution = this.executions().at(-1)) {
    this.world.report(execution, event, details)
    await this.world.time.run(MOMENT_MS)
  }

  async job(jobId = 'job') {
    const outcome = this.world.read(jobId)
    await this.world.time.run(MOMENT_MS)
    return (await outcome).job ?? null
  }

  executions() {
    return this.world.executions()
  }

  events() {
    return this.world.records('status').filter(({ event_id }) => event_id)
  }

  /** The servers' events since the last call, like `run.retrying timeout`. */
  news() {
    const events = this.events().slice(this.#seen)
    this.#seen += events.length
    return events.map(({ event, code }) => (code ? `${event} ${code}` : event))
  }

  async outage(duration) {
    this.world.crashAndRestart(this.server, parseDuration(duration))
    await this.world.time.run(parseDuration(duration) + 5 * MOMENT_MS)
  }
}

export const at = (duration) => START + parseDuration(duration)
