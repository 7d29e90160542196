// Restores each moment of a backup into a cluster of its own, and holds it against what the real one had committed.
import { shardOf } from '../../src/protocol/partition'
import { CHECKPOINT_KEY, FORMAT_KEY, MARKER_KEY, TABLE } from '../../src/shard/format/keys'
import { readOutboxRow } from '../../src/shard/format/outbox'
import { CHECKPOINT } from '../../src/shard/format/values'
import { Broker } from './broker'
import { follow } from './recorder'

const isMessageRow = ({ key, value }) => String(key)[0] === TABLE.outbox && value?.length > 1
const messagesIn = (records) => records.flatMap(({ key, value }) => [...readOutboxRow(String(key), value)])

export class MomentAudit {
  /** By shard: all that was ever committed to its changelog, since compaction takes some of that away. */
  #changelogs = []

  constructor(world) {
    const { broker, names } = world
    Object.assign(this, { world, status: broker.topics.get(names.status) })
    const partitions = broker.topics.get(names.state)
    const followAll = () => {
      for (const partition of partitions.slice(this.#changelogs.length)) {
        const committed = []
        this.#changelogs.push(committed)
        follow(partition, (records) => committed.push(...records))
      }
    }
    followAll()
    world.growthListeners.push(followAll)
  }

  async findings(backup, commands) {
    const { names } = this.world
    const findings = []
    for (const moment of backup.moments) {
      const broker = new Broker()
      for (const kind of ['config', 'state', 'inbox']) broker.createTopic(names[kind], moment.state.length)
      await backup.restore(broker, 'sim', moment)
      const [state, inbox] = ['state', 'inbox'].map((kind) =>
        broker.topics.get(names[kind]).map((log) => log.committed()),
      )
      const cuts = moment.state.map((last, shard) => this.#changelogs[shard].filter(({ offset }) => offset <= last))
      const found = [
        ...wrongRows(cuts, state),
        ...wrongMessages(cuts, state, inbox),
        ...this.#wrongCommands(cuts, inbox, commands, moment),
      ]
      findings.push(...found.map((finding) => `a moment is whole: ${finding}, at ${moment.at}`))
    }
    return findings
  }

  *#wrongCommands(cuts, inbox, commands, { startedAt, at }) {
    const steps = new Set(cuts.flat().map(({ transaction }) => transaction))
    const answers = this.status.flatMap((log) => log.entries.filter(({ transaction }) => steps.has(transaction)))
    const restored = messagesIn(inbox.flat()).flatMap(
      ({ message }) => (message.kind === 'restoredCommand' && message.value) || [],
    )
    const known = new Set(
      [...answers.map(({ value }) => value), ...restored].map((json) => JSON.parse(json).command_id),
    )
    for (const { commandId, committedAt } of commands.filter(({ commandId }) => commandId)) {
      if (committedAt < startedAt && !known.has(commandId)) yield `${commandId} is lost`
      if (committedAt > at && known.has(commandId)) yield `${commandId} was sent later`
    }
  }
}

function rowsOf(records) {
  const rows = new Map(records.map(({ key, value }) => [String(key), value]))
  for (const [key, value] of rows) if (value === null) rows.delete(key)
  return rows
}

function* wrongRows(cuts, state) {
  for (const [shard, cut] of cuts.entries()) {
    const [wanted, restored] = [rowsOf(cut), rowsOf(state[shard])]
    for (const key of new Set([...wanted.keys(), ...restored.keys()])) {
      if ([CHECKPOINT_KEY, MARKER_KEY, FORMAT_KEY].includes(key)) continue
      if (!wanted.has(key) || !restored.get(key)?.equals(wanted.get(key))) yield `shard ${shard} has a wrong row ${key}`
    }
  }
}

/** Each message that the moment's steps have sent is applied or on its way, and no other is. */
function* wrongMessages(cuts, state, inbox) {
  const nameOf = ({ origin }) => `${origin.source}${origin.offset}`
  const rows = state.map(rowsOf)
  const checkpoints = rows.map((ofShard) => CHECKPOINT.decode(CHECKPOINT_KEY, ofShard.get(CHECKPOINT_KEY)))
  const outboxRows = rows
    .flatMap((ofShard) => Array.from(ofShard, ([key, value]) => ({ key, value })))
    .filter(isMessageRow)
  const onTheWay = new Set(
    messagesIn([...outboxRows, ...inbox.flat()]).flatMap((message) =>
      /^sim\.\d+\.$/.test(message.origin.source) ? nameOf(message) : [],
    ),
  )
  const sent = messagesIn(cuts.flat().filter(isMessageRow))
  const sentNames = new Set(sent.map(nameOf))
  const applied = checkpoints.flatMap(({ forwarded }) => Object.entries(forwarded).map((entry) => entry.join('')))
  for (const name of [...onTheWay, ...applied]) if (!sentNames.has(name)) yield `the message ${name} was never sent`
  for (const message of sent) {
    const isApplied =
      checkpoints[shardOf(message.jobId, cuts.length)].forwarded[message.origin.source] >= message.origin.offset
    if (!isApplied && !onTheWay.has(nameOf(message))) yield `the message ${nameOf(message)} is lost`
  }
}
