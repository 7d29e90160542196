import { readExecution } from '../../support/bytes'
import { LEAD_MS, TYPES } from './mix'
import { STEADY_ID } from './steady-job'

const LEASE_MS = 2000

/** Workers of every degree of reliability. While they run a job, users often send it a command. */
export class Handlers {
  /** For the checker, as is `starts`. */
  reports = []
  #starts = new Map()
  #consumed = new Set()
  #successes = new Map()
  #stalledUntil = 0
  #isCalm = false

  constructor(world, mix, users, operator) {
    const { random } = world
    Object.assign(this, { world, mix, users, random, jobs: users.jobs })
    const holdsKey = () => random.chance(0.15) || undefined
    const soon = () => random.between(6, 300)
    this.misbehave = mix.weigh(random, {
      fails: [6, ({ start, say }) => [start(), say(50, 'failed', { error: 'no', hold_key: holdsKey() })]],
      failsForGood: [3, ({ start, say }) => [start(), say(50, 'failed', { error: 'never', retry: false })]],
      snoozes: [2, ({ start, say }) => [start(), say(50, 'snoozed', { delay_ms: 500, hold_key: holdsKey() })]],
      waitsForCallback: [
        4,
        ({ jobId, start, say }) => {
          start()
          say(soon(), 'snoozed', { callback: true, delay_ms: random.pick([500, 3000]) })
          const callBack = () => this.#isCalm || users.callBack(jobId)
          for (let count = random.pick([0, 1, 1, 2]); count > 0; count--) {
            world.time.after(random.between(0, 900), callBack)
          }
        },
      ],
      savesCheckpoints: [
        4,
        ({ start, say, logs: token }) => {
          const save = (afterMs, event = 'heartbeat') =>
            say(afterMs, event, { checkpoint: JSON.stringify(`${token} ${afterMs}`), duration_ms: afterMs })
          start()
          save(soon())
          // The last of these comes after the attempt has been given up on.
          random.pick([
            () => {},
            () => save(400, 'failed'),
            () => say(400, 'succeeded'),
            () => save(random.between(2400, 3500)),
          ])()
        },
      ],
      sendsOnlyResult: [2, ({ say }) => say(random.pick([5, soon()]), 'succeeded')],
      isQuick: [2, ({ start, say }) => [start(), say(5, 'succeeded')]],
      changesItsMind: [1, ({ start, say }) => [start(), say(20, 'failed'), say(20 + 3 * soon(), 'succeeded'), start()]],
      repeatsItself: [
        1,
        ({ start, say }) => [start(), say(soon(), 'succeeded'), say(soon(), 'succeeded'), say(400, 'failed')],
      ],
      dies: [1, ({ start }) => start()],
      isSlow: [2, ({ start, say }) => [start(), say(random.between(500, 4000), 'succeeded')]],
      reportsProgress: [
        3,
        ({ start, say, logs }) => [
          start(),
          say(soon(), 'heartbeat', { logs }),
          say(soon(), 'heartbeat', { progress: 0.5 }),
          say(random.between(6, 1500), random.pick(['succeeded', 'succeeded', 'failed']), random.pick([{ logs }, {}])),
        ],
      ],
      neverEnds: [
        1,
        ({ start, say }) => [start(), ...[1, 2, 3, 4].map((n) => say(n * 1000, 'heartbeat', { progress: n }))],
      ],
      // Only on a paced type, or once it has aged out, is an execution with no report sent again.
      saysNothing: [1, ({ type, succeed }) => mix.runsAgeOut || operator.pacing[type] || succeed()],
      // As if its topic were deleted, and made again, before any worker saw it.
      losesTopic: [
        1,
        ({ type, succeed }) =>
          random.chance(0.2)
            ? world.time.after(random.between(1, 2000), () => world.broker.renewId(world.names.run(type)))
            : succeed(),
      ],
    })
  }

  /** Reads the run topics, for seeds that do not have the product's own worker. Call it again for new partitions. */
  consume() {
    const { world } = this
    for (const partition of TYPES.flatMap((type) => world.broker.topics.get(world.names.run(type)))) {
      if (this.#consumed.has(partition)) continue
      this.#consumed.add(partition)
      let position = 0
      partition.watchers.add(() => {
        for (const { value } of partition.committed(position)) this.#take(readExecution(value))
        position = partition.stableEnd
      })
    }
  }

  /** Tells the servers now and then which worker has which partition, as their watch on the workers' groups does. */
  rebalance(assignment = new Map()) {
    const { world, random } = this
    for (const { windows } of world.servers.filter(({ shards, isFrozen }) => shards && !isFrozen)) {
      for (const type of windows.takeTypesToLookUp(world.time.elapsedMs)) windows.assign(type, assignment)
      windows.wakeShardsWithRoom(world.time.elapsedMs)
    }
    const changed = () =>
      new Map([0, 1].slice(random.pick([0, 0, 0, 1, 2])).map((partition) => [partition, random.pick(['a', 'b'])]))
    world.time.after(1000, () => this.rebalance(random.chance(0.3) ? changed() : assignment))
  }

  /** A backup has no report from after that time, and the restored namespace knows none of the tokens so far. */
  loseReportsSince(time) {
    this.reports = this.reports.filter(({ committedAt }) => committedAt < time)
  }

  stall(durationMs) {
    this.#stalledUntil = this.world.time.elapsedMs + durationMs
  }

  calmDown() {
    this.#isCalm = true
  }

  /** A worker that is told to drop an execution may have started it all the same, and the shard cannot know when. */
  startsNotAborted() {
    const aborted = new Set(this.world.records('control').map(({ token }) => token))
    return [...this.#starts.values()].filter(({ token }) => !aborted.has(token))
  }

  #take(execution) {
    const { world, random } = this
    const holdMs = Math.min((execution.not_before ?? 0) - world.now(), LEAD_MS)
    // A worker can be slow with one execution, as when it is handed to another in a rebalance.
    const slowMs = !this.#isCalm && random.chance(0.15) ? random.between(0, 500) : 0
    world.time.after(Math.max(holdMs, slowMs, this.#stalledUntil - world.time.elapsedMs), () => this.work(execution))
  }

  work({ job_id, type, scheduled_time, attempt, token }) {
    const { world, random } = this
    const partitionCount = world.broker.topics.get(world.names.status).length
    const partition = random.chance(0.15) ? random.between(0, partitionCount - 1) : undefined
    const home = world.shardOf(job_id)
    const say = (delayMs, event, details) => {
      // No server can hold back a worker that still has an execution of a cluster that has been lost.
      const isCounted = token.startsWith(world.namespaceId) && !this.#starts.has(token)
      if (isCounted) this.#starts.set(token, { job_id, type, token, at: world.now() })
      world.time.after(delayMs, () => {
        const report = { event: `attempt.${event}`, job_id, scheduled_time, attempt, token, ...details }
        const json = JSON.stringify(report)
        const more = event === 'succeeded' ? this.#restOfSuccess(job_id, token) : ''
        world.produce('status', job_id, `${json.slice(0, -1)}${more}}`, partition ?? home)
        const isHeard = partition === undefined && home === world.shardOf(job_id) && token.startsWith(world.namespaceId)
        if (isHeard) this.reports.push({ ...report, committedAt: world.now() })
      })
    }
    const start = () => say(5, 'started', { lease_ms: LEASE_MS })
    const succeed = () => [start(), say(random.between(6, this.#isCalm ? 30 : 300), 'succeeded')]
    if (this.#isCalm) return void succeed()
    if (this.jobs.has('mishap')) this.misbehave({ jobId: job_id, type, start, say, succeed, logs: token })
    else succeed()
    if (job_id === STEADY_ID || !random.chance(0.15)) return
    world.time.after(random.between(0, 200), () => this.#isCalm || this.users.sendAny(job_id))
  }

  /** The result and the follow-ups, as members of a report. They are the same in each copy of it. */
  #restOfSuccess(jobId, token) {
    if (!this.#successes.has(token)) {
      const result = JSON.stringify(token)
      const followsUp = !this.#isCalm && jobId !== STEADY_ID && this.jobs.has('followUps')
      const followUps = followsUp ? this.users.followUpsOf(jobId, result) : []
      const members = [
        followUps.length > 0 || this.random.chance(0.7) ? `,"result":${JSON.stringify(result)}` : '',
        followUps.length > 0 ? `,"follow_ups":[${followUps}]` : '',
      ]
      this.#successes.set(token, members.join(''))
    }
    return this.#successes.get(token)
  }
}
