import { LIMITS } from '../../../src/model/limits'
import { tieCommands } from '../../../src/model/call-ties'
import { linkName, toggleNames } from '../../../src/model/link-name'
import { TYPES_HEADER } from '../../../src/protocol/commands'
import { groupBy } from '../../support/job-lives'
import { KEYS, TYPES } from './mix'
import { STEADY_ID } from './steady-job'

const FLOOD_JOBS = 16
/** A call that is sent a second time takes longest. */
const ACTION_MS_MAX = 2400
const OPS_WITH_PAYLOAD = [undefined, 'create', 'update', 'debounce']
/** Their events can be understood without the command. */
const OPS_WITHOUT_FIELDS = ['cancel', 'pause', 'resume', 'delete']

const roleHeaders = (value) => [{ name: TYPES_HEADER, value }]
/** Their patterns differ, but each allows every type in use. */
const FULL_ROLE_HEADERS = [[], ...['*e*,*o*', '*a*,*e*,*o*'].map(roleHeaders)]

function withoutLists(jobId, json) {
  const counted = (ids) =>
    `"children":${ids.length},"checksum":${toggleNames(
      0,
      ids.map((id) => linkName(jobId, id)),
    )}`
  return json
    .replace(/"waiters":\[.*?\]/, '"waiters":"all"')
    .replace(/"children":(\[.*?\])/, (_, ids) => counted(JSON.parse(ids)))
}

/** Producers who race each other over a few jobs, and add others. Any command can go to any job. */
export class Users {
  /** For the checker, as are `followUps` and `reads`. */
  commands = []
  followUps = []
  reads = []
  /** By then, every command that a user has planned has been sent. */
  busyUntilMs = 0
  #records = []
  #count = 0

  constructor(world, mix, jobs, recorder) {
    const { random } = world
    Object.assign(this, { world, jobs, recorder, random, hasRoles: mix.hasRoles })
    const past = (ms) => world.now() - ms
    /** Makes up a command for a job. */
    this.anyCommand = mix.weigh(random, {
      upsert: [6, (jobId) => ({ fields: jobs.definition(jobId) })],
      create: [1, (jobId) => ({ op: 'create', fields: jobs.definition(jobId) })],
      update: [3, (jobId) => ({ op: 'update', fields: jobs.changes(jobId), keepsPayload: random.chance(0.3) })],
      debounce: [3, (jobId) => ({ op: 'debounce', fields: jobs.debounce(jobId) })],
      cancel: [1, () => ({ op: 'cancel' })],
      delete: [1, () => ({ op: 'delete' })],
      pause: [2, () => ({ op: 'pause' })],
      resume: [2, () => ({ op: 'resume' })],
      trigger: [2, () => ({ op: 'trigger' })],
      retry: [2, () => ({ op: 'retry', hasPayload: random.chance(0.3) })],
      dismiss: [1, () => ({ op: 'dismiss' })],
      callback: [1, () => ({ op: 'callback', hasPayload: true })],
      backfill: [1, () => ({ op: 'backfill', fields: { from: past(6000), to: past(2000) } })],
      mistake: [1, () => ({ fields: { type: 'email', delay: 'soon' } })],
    })
    const act = mix.weigh(random, {
      command: [12, () => this.sendAny(jobs.anyId())],
      rescue: [3, () => this.#rescue()],
      nudge: [3, () => this.sendAny(this.#anyEvent(({ status }) => status === 'PENDING').job_id)],
      pauseForAWhile: [1, () => this.#pauseForAWhile(jobs.anyId())],
      newJob: [3, () => this.#create(jobs.newId())],
      batch: [1, () => this.#sendBatch()],
      pipeline: [2, () => void this.#sendPipeline()],
      secondRound: [1, () => this.#sendTwoRounds()],
      rerun: [1, () => this.#rerunWithWaiter()],
      erase: [1, () => this.send(this.#anyEvent(({ status }) => status === 'RUNNING').job_id, { op: 'delete' })],
      read: [3, () => this.#readFromAnyOwner(random.pick([jobs.anyId(), ...jobs.parentIds]))],
      repeat: [2, () => this.#repeat()],
      sameAgain: [1, () => this.#sendSameAgain(jobs.anyId())],
    })
    this.act = () => {
      this.busyUntilMs = world.time.elapsedMs + ACTION_MS_MAX
      act()
    }
    for (const jobId of jobs.contestedIds) world.time.after(random.between(0, 2000), () => this.#create(jobId))
  }

  sendAny(jobId) {
    const command = this.anyCommand(jobId)
    const isAnonymous = OPS_WITHOUT_FIELDS.includes(command.op) && this.random.chance(0.1)
    this.send(jobId, { ...command, ...(isAnonymous ? { isAnonymous } : this.#anyRole(command.fields)) })
  }

  callBack(jobId) {
    this.send(jobId, { op: 'callback', hasPayload: true })
  }

  /** `isAnonymous` leaves the command id out. `types` are the only ones that the sender may use. */
  send(jobId, { isAnonymous = false, types, ...given }) {
    this.#sendWritten(this.#write(jobId, given, isAnonymous), { types })
  }

  /** `call` is the same for commands that duewheel's client sends together. */
  #sendWritten({ command, json }, { call, types }) {
    const { world, random } = this
    const [{ jobId }, isAnonymous] = [command, command.commandId === undefined]
    const { partition, ...placement } = world.placeCommand(jobId, call !== undefined)
    const isTombstone = isAnonymous && command.op === 'cancel'
    const record = {
      key: jobId.startsWith('{') && !isTombstone && random.chance(0.3) ? jobId.slice(0, jobId.indexOf('}') + 1) : jobId,
      value: isTombstone ? null : json,
      producerTimestamp: world.now() + (this.jobs.has('wrongClock') ? random.pick([-2000, -200, 200, 2000]) : 0),
      headers: types ? roleHeaders(types.join()) : this.hasRoles ? random.pick(FULL_ROLE_HEADERS) : [],
    }
    this.#produce(partition, record)
    this.commands.push({ ...command, ...placement, call, types, stampedAt: record.producerTimestamp })
    if (isAnonymous) return
    this.#records.push({ jobId, partition, record })
    if (random.chance(0.1)) this.#produce(partition, record)
  }

  /** Makes up the follow-ups of a success that has this unique result, as a report has them. */
  followUpsOf(sentBy, result) {
    const { random, jobs } = this
    const anyFollowUp = () => {
      const jobId = random.pick([() => sentBy, () => sentBy, () => jobs.anyId(), () => jobs.newId()])()
      return { jobId, ...(random.chance(0.5) ? { fields: jobs.definition(jobId) } : this.anyCommand(jobId)) }
    }
    const followUps = jobs.has('after')
      ? jobs.pipeline()
      : Array.from({ length: random.pick([1, 1, 1, 2]) }, anyFollowUp)
    return followUps.map(({ jobId, ...given }) => {
      // A job's own follow-up that cannot be read is refused without its command id.
      if (jobId === sentBy && given.fields) {
        given.fields = {
          ...given.fields,
          target: undefined,
          ...(given.fields.delay === 'soon' && { delay: '1s', timeout: '3s' }),
        }
      }
      const { command, json } = this.#write(jobId, given)
      this.followUps.push({ ...command, sentBy, result })
      return json
    })
  }

  /** One tenant's backlog, and a job of each other tenant, all due at once. */
  flood(type) {
    const fields = { type, timeout: '3s', max_attempts: 1, run_at: this.world.now() + this.random.between(500, 3000) }
    for (const key of [...Array(FLOOD_JOBS).fill(KEYS[0]), ...KEYS]) this.send(this.jobs.newId(key, type), { fields })
  }

  async read(jobId, server = this.world.owners[this.world.shardOf(jobId)]) {
    const { world } = this
    const sentAt = world.now()
    const outcome = server.shards && (await world.read(jobId, server))
    const read = { jobId, sentAt, answeredAt: world.now(), outcome }
    this.reads.push(read)
    return read
  }

  /** Each payload is unique, and has a number that a JSON parser would rewrite. */
  #write(jobId, { op, fields, keepsPayload, hasPayload = OPS_WITH_PAYLOAD.includes(op), ...given }, isAnonymous) {
    const number = this.#count++
    const commandId = isAnonymous ? undefined : `command-${number}`
    const payload = hasPayload && !keepsPayload ? (given.payload ?? `{"number":${number},"price":1.10}`) : undefined
    const json = JSON.stringify({ op, ...fields, job_id: jobId, command_id: commandId, if_version: given.ifVersion })
    return {
      command: {
        jobId,
        commandId,
        op,
        ifVersion: given.ifVersion,
        fields: fields && JSON.parse(JSON.stringify(fields)),
        payload,
      },
      json: payload ? `${json.slice(0, -1)},"payload":${payload}}` : json,
    }
  }

  #produce(partition, record) {
    const { world } = this
    world.broker.partition({ topic: world.names.jobs, partition }).append([record], world.now())
  }

  #create(jobId) {
    const fields = this.jobs.definition(jobId)
    this.send(jobId, { fields, ...this.#anyRole(fields) })
  }

  /** Now and then a team's, which mostly has the type that its command names. */
  #anyRole(fields) {
    const { random } = this
    if (!this.hasRoles || !random.chance(0.4)) return {}
    return { types: [...TYPES, 'message'].filter((type) => random.chance(type === fields?.type ? 0.9 : 0.4)) }
  }

  /** A job's latest event that passes the test. If there is none, it has only some job's id. */
  #anyEvent(test) {
    const fitting = [...this.recorder.latestOfJob.values()].filter((event) => event.job_id !== STEADY_ID && test(event))
    return this.random.pick(fitting) ?? { job_id: this.jobs.anyId() }
  }

  /** Tries one or two things on a job whose attempt has failed. */
  #rescue() {
    const { random } = this
    const failed = this.#anyEvent(({ event }) => event === 'run.failed' || event === 'run.retrying')
    const { job_id: jobId, scheduled_time } = failed
    const remedies = [
      () => this.send(jobId, { op: 'retry' }),
      () => this.send(jobId, { op: random.pick(['retry', 'dismiss']), fields: { scheduled_time } }),
      () => this.send(jobId, { op: 'trigger' }),
      () => [this.send(jobId, { op: 'delete' }), this.#sendSameAgain(jobId)],
      () => this.sendAny(jobId),
    ]
    for (const delayMs of random.pick([[0], [0, 100]])) this.world.time.after(delayMs, random.pick(remedies))
  }

  /** As a plain producer does that schedules a finished job anew, and at once a job that is to get the new result. */
  #rerunWithWaiter() {
    const { jobs } = this
    const { job_id: jobId, type = jobs.anyType() } = this.#anyEvent(({ status }) => status === 'SUCCEEDED')
    this.send(jobId, { fields: { type: TYPES.includes(type) ? type : jobs.anyType(), timeout: '3s', max_attempts: 1 } })
    const fields = { type: jobs.anyType(), timeout: '3s', max_attempts: 1, after: [jobId] }
    this.world.time.after(1, () => this.send(jobs.newId(), { fields }))
  }

  #pauseForAWhile(jobId) {
    this.send(jobId, { op: 'pause' })
    this.world.time.after(this.random.between(0, 1000), () => this.send(jobId, { op: 'resume' }))
  }

  /** Several jobs of one key and type, a moment apart. */
  #sendBatch() {
    const { random, jobs } = this
    const [key, type] = [jobs.has('key') ? jobs.anyKey() : null, jobs.anyType()]
    for (let count = random.between(2, 4); count > 0; count--) {
      this.world.time.after(count * random.pick([0, 2]), () => this.#create(jobs.newId(key, type)))
    }
  }

  /** As `scheduleMany` does while some partitions are slow, or as a plain producer does that awaits each command. */
  async #sendPipeline() {
    const { random, jobs } = this
    const pipeline = jobs.pipeline().map(({ jobId, fields }) => {
      const last = random.chance(0.2) && this.#lastUpsertOf(jobId)
      const given = last ? { fields: last.fields, payload: last.payload } : { fields }
      const condition = random.pick([{ op: 'create' }, { ifVersion: 0 }, { ifVersion: 1 }, { ifVersion: 2 }])
      return this.#write(jobId, { ...given, ...(random.chance(0.15) && condition) })
    })
    const role = this.#anyRole(pipeline[0].command.fields)
    if (random.chance(0.4)) {
      for (const step of pipeline) await this.#anyDelay().then(() => this.#sendWritten(step, role))
      return
    }
    this.#sendCall(pipeline, role)
    if (random.chance(0.6)) return
    // As a sender does that is unsure of some or all of the commands, or that has changed its mind while the jobs run.
    await new Promise((resolve) => this.world.time.after(random.between(1, 2000), resolve))
    const again = pipeline.flatMap(({ command }) =>
      random.chance(0.8)
        ? this.#write(command.jobId, { ...command, ...(random.chance(0.5) && { payload: undefined }) })
        : [],
    )
    this.#sendCall(again, role)
  }

  /** New jobs that are sent again while one of them is far from due, with one command that is refused. */
  #sendTwoRounds() {
    const { random, jobs } = this
    const [quick, slow, last] = [jobs.newId(), jobs.newId(), jobs.newId()]
    const [ofInput, ofLast] = random.pick([
      [{}, { after: [quick, slow] }],
      [{ parent: last }, { children: 2 }],
    ])
    const options = { type: jobs.anyType(), timeout: '3s', max_attempts: 2 }
    const roundOf = (delay, refusedId) =>
      Object.entries({ [quick]: ofInput, [slow]: { ...ofInput, delay }, [last]: ofLast }).map(([jobId, fields]) =>
        this.#write(jobId, { fields: { ...options, ...fields }, ifVersion: jobId === refusedId ? 99 : undefined }),
      )
    this.#sendCall(roundOf('30s'), {})
    this.world.time.after(random.between(400, 1500), () =>
      this.#sendCall(roundOf(undefined, random.pick([quick, last])), {}),
    )
  }

  #anyDelay() {
    const { world, random } = this
    return new Promise((resolve) => world.time.after(random.pick([1, 1, random.between(1, 400)]), resolve))
  }

  /** A call that `isLarge` is tied as if it had too many jobs to list. */
  #sendCall(steps, role) {
    const [call, isLarge] = [this.#count++, this.random.chance(0.15)]
    const commands = steps.map(({ command, json }) => ({ ...command, text: json, links: command.fields }))
    const tied = tieCommands(commands, () => `call-${call}`).map((json, index) => ({
      command: { ...steps[index].command, isLarge },
      json: isLarge ? withoutLists(commands[index].jobId, json) : json,
    }))
    for (const ofShard of groupBy(tied, ({ command }) => this.world.shardOf(command.jobId)).values()) {
      void this.#anyDelay().then(() => ofShard.forEach((step) => this.#sendWritten(step, { ...role, call })))
    }
  }

  #lastUpsertOf(jobId) {
    return this.commands.findLast((command) => command.jobId === jobId && command.op === undefined)
  }

  /** As a producer does that never learned of an earlier command's outcome, however long ago that was. */
  #repeat() {
    const { random } = this
    const wantedId = this.jobs.anyId()
    const { jobId, partition, record } = random.pick(this.#records.filter(({ jobId }) => jobId === wantedId)) ?? {}
    if (!record) return
    // More commands than a job's head remembers.
    for (let count = random.chance(0.1) ? LIMITS.remembered : 0; count > 0; count--) this.send(jobId, { op: 'resume' })
    this.#produce(partition, record)
  }

  /** As a deploy does: the same job, in a new command. */
  #sendSameAgain(jobId) {
    const last = this.#lastUpsertOf(jobId)
    if (last) this.send(jobId, { fields: last.fields, payload: last.payload })
  }

  /** Asks whichever server believes that it is the owner, zombies included. */
  #readFromAnyOwner(jobId) {
    const { world } = this
    const believers = world.servers.filter(({ shards }) => shards?.[world.shardOf(jobId)]?.role === 'owner')
    if (believers.length > 0) void this.read(jobId, this.random.pick(believers))
  }
}
