import { jobIdOf, TABLE } from '../../src/shard/format/keys'
import { findMovingJobs } from '../../src/shard/queries/moving-jobs'

const TIMEOUT_MS = 5000
const RETRY_MS = 100

/** Does what `duewheel upgrade` and the servers' checkers do, with the shards' real answers. */
export function upgrade(world) {
  const { time, shardCount, random } = world
  const pendingUpgrade = { id: `upgrade-${time.elapsedMs}` }
  const isPending = () => world.formatState.pendingUpgrade === pendingUpgrade
  const decide = (format) => isPending() && world.setFormatState({ format, pendingUpgrade: null })
  const answers = new Map()
  const ask = async (shard) => {
    const search = { upgradeId: pendingUpgrade.id, shardCount, after: '' }
    // Any server that believes it is the owner answers, as a real one does.
    const owner = random.pick(world.servers).shards?.[shard]
    const found = owner?.isServing && (await owner.query((state) => findMovingJobs(state, search), 1000))
    if (!found) return
    answers.set(shard, found.items)
    if (found.items.length > 0) decide(1)
    else if (answers.size === shardCount) time.after(random.pick([2, 700]), () => decide(2))
  }
  const askAll = () => {
    if (!isPending()) return
    for (let shard = 0; shard < shardCount; shard++) if (!answers.has(shard)) void ask(shard)
    time.after(RETRY_MS, askAll)
  }
  world.setFormatState({ pendingUpgrade })
  time.after(TIMEOUT_MS, () => decide(1))
  askAll()
}

export function* formatFindings(world) {
  const { format } = world.formatState
  for (const [shard, partition] of world.broker.topics.get(world.names.state).entries()) {
    for (const key of world.storedKeys([partition]).filter((key) => key.startsWith(TABLE.job))) {
      if (world.shardOf(jobIdOf(key)) !== shard) {
        yield `a job is stored on its own shard: ${jobIdOf(key)} is on ${shard}`
      }
    }
    const newer = partition.committed().find(({ value }) => value?.[0] > format)
    if (newer) yield `no row has a later format than its namespace: ${newer.key}`
  }
}
