import { setTimeout as sleep } from 'node:timers/promises'
import { Client } from '../../src'
import { KafkaTools, recordingLogger } from '../support/kafka-tools'

const FOLLOW_UP = 'follow-up-'
const CRON_JOBS = 4
const CRON_PERIOD_MS = 2000

/** A steady mix of one-off, recurring, failing, cancelled and rescheduled jobs. */
export class Traffic {
  /** Those that Kafka acknowledged. */
  commands = []
  /** Those whose outcome is unknown, which may take effect or not. */
  doubtful = []
  periods = {}
  /** Set it to give the one-off jobs that many keys. */
  keyCount = 0
  /** Set it to add small graphs of jobs that wait for each other, and send follow-ups. */
  hasGraphs = false
  /** Set it to send that share of the commands to any partition, as another partitioner would. */
  misplacedShare = 0
  #tools
  #followingUp = []
  #count = 0
  #underWay = new Set()

  /** `ClientClass` can be another release's. Job ids and command ids have the type in them. */
  constructor({ brokers, namespace, token }, type, random, perSecond, ClientClass = Client) {
    this.type = type
    this.topic = `${namespace}.jobs`
    this.#tools = new KafkaTools(brokers)
    this.random = random
    this.client = new ClientClass({ brokers, namespace, token, logger: recordingLogger() })
    for (let index = 0; index < CRON_JOBS; index++) {
      this.periods[`${type}-cron-${index}`] = CRON_PERIOD_MS
      this.#track(this.#schedule(`${type}-cron-${index}`, { cron: '*/2 * * * * *' }))
    }
    this.timer = setInterval(() => this.#track(this.#act()), 1000 / perSecond)
  }

  async stop() {
    clearInterval(this.timer)
    await Promise.all(this.#underWay)
    for (const jobId of Object.keys(this.periods)) await this.client.cancel(jobId)
    await this.client.close()
    this.#tools.close()
  }

  /** What the checker needs to know of these jobs, out of a namespace's whole history. */
  ownHistory({ events, executions, deadLetters }) {
    const { commands, doubtful, periods } = this
    const own = (records) => records.filter(({ job_id }) => job_id.includes(`${this.type}-`))
    return {
      events: own(events),
      executions: own(executions),
      deadLetters: own(deadLetters),
      commands,
      doubtful,
      periods,
      followUps: followUpsOf(own(events), this.#followingUp),
    }
  }

  async #act() {
    const { random } = this
    if (this.hasGraphs && random.chance(0.1)) return this.#sendGraph(`${this.type}-graph-${this.#count}`)
    const key = this.keyCount > 0 ? `{key${this.#count % this.keyCount}}` : ''
    const jobId = `${key}${this.type}-job-${this.#count}`
    const soon = () => ({ delay: `${random.between(0, 4000)}ms` })
    const [kind, first, second] = [
      random.pick(['plain', 'plain', 'slow', 'flaky', 'doomed', 'cancelled', 'rescheduled']),
      soon(),
      soon(),
    ]
    const behaviour = { slow: { sleepMs: 3000 }, flaky: { failures: 1 }, doomed: { failures: 9 } }[kind]
    await this.#schedule(jobId, first, behaviour)
    // A change just before the job is due is the one that a lagging server would miss.
    if (kind === 'cancelled' || kind === 'rescheduled') {
      await sleep(random.pick([0, Math.max(Number.parseInt(first.delay) - 100, 0)]))
    }
    if (kind === 'cancelled') await this.#cancel(jobId)
    if (kind === 'rescheduled') await this.#schedule(jobId, second)
  }

  /** Two children of a parent, and a last step after that. One child is retried, and may fail for good. */
  async #sendGraph(name) {
    const { random } = this
    const [last, parent] = [`${name}-last`, `${name}-parent`]
    const nodes = [
      [last, { after: [parent], if_failed: random.pick(['cancel', 'run']) }, { followsUp: true }],
      [`${name}-a`, { parent }],
      [parent, { children: 2 }],
      [`${name}-b`, { parent }, { failures: random.pick([1, 1, 9]) }],
    ]
    this.#followingUp.push(last)
    for (const [jobId, links, behaviour] of nodes) {
      // The others would wait for a job that is lost, so it is sent until Kafka has it.
      const commandId = `${this.type}-command-${this.#count++}`
      while (!(await this.#schedule(jobId, links, behaviour, commandId))) await sleep(500)
    }
  }

  /** Resolves to whether Kafka has acknowledged it. */
  async #schedule(jobId, fields, behaviour, commandId = `${this.type}-command-${this.#count++}`) {
    const command = { jobId, commandId, fields, payload: JSON.stringify({ commandId, ...behaviour }) }
    const { if_failed: ifFailed, ...rest } = fields
    const job = {
      jobId,
      commandId,
      type: this.type,
      rawPayload: command.payload,
      maxAttempts: 3,
      backoff: { initial: '300ms' },
      ifFailed,
      ...rest,
    }
    return this.#send(command, job, () => this.client.schedule(job))
  }

  #cancel(jobId) {
    const command = { op: 'cancel', jobId, commandId: `${this.type}-command-${this.#count++}` }
    return this.#send(command, command, () => this.client.cancel(jobId, { commandId: command.commandId }))
  }

  async #send(command, fields, sendWithClient) {
    const [sentAt, isMisplaced] = [Date.now(), this.random.chance(this.misplacedShare)]
    try {
      await (isMisplaced ? this.#misplace(fields) : sendWithClient())
      // One that is sent again may have been written by the earlier try.
      const isRepeat = this.doubtful.some(({ commandId }) => commandId === command.commandId)
      this.commands.push({ ...command, sentAt: isRepeat ? undefined : sentAt, committedAt: Date.now(), isMisplaced })
      return true
    } catch (error) {
      if (!isMisplaced) tolerateUnavailable(error)
      if (isMisplaced || error.isOutcomeUnknown) this.doubtful.push(command)
      return false
    }
  }

  async #misplace(fields) {
    const { topic, random } = this
    this.partitionCount ??= await this.#tools.admin.partitionCount(topic)
    const [{ key, value }] = this.client.record(fields).messages
    await this.#tools.producer.send({ topic, partition: random.between(0, this.partitionCount - 1) }, [{ key, value }])
  }

  #track(work) {
    const tracked = work.finally(() => this.#underWay.delete(tracked))
    this.#underWay.add(tracked)
  }
}

/** Those that successes should have sent, and those that were applied. Each is named after its success's result. */
function followUpsOf(events, senderIds) {
  const followUps = new Map()
  for (const { event, job_id, command_id, result } of events) {
    const isSender = event === 'run.succeeded' && senderIds.includes(job_id)
    const commandId = isSender ? FOLLOW_UP + JSON.parse(result) : command_id
    if (!commandId?.startsWith(FOLLOW_UP)) continue
    const followUp = { commandId, payload: 'null', result: JSON.stringify(commandId.slice(FOLLOW_UP.length)) }
    followUps.set(commandId, { ...followUps.get(commandId), ...followUp, ...(!isSender && { jobId: job_id }) })
  }
  return [...followUps.values()]
}

function tolerateUnavailable(error) {
  if (error.name !== 'UnavailableError') throw error
}
