import { rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { electOtherLeaders, setQuotas } from '../support/broker-admin'
import { until } from '../support/until'

async function restart(member, signal, downMs, meanwhile) {
  await member.stop(signal)
  meanwhile?.()
  await sleep(downMs)
  member.start()
}

/** A pause that is no reason for a takeover, because it is short, or because all servers have it at once. */
async function stall(members, durationMs) {
  for (const { process } of members) process.child.kill('SIGSTOP')
  await sleep(durationMs)
  for (const { process } of members) process.child.kill('SIGCONT')
}

export async function freeze(member, durationMs) {
  member.beginOutage()
  await stall([member], durationMs)
  member.endOutage()
}

/** Each link is a pair of servers, of which the first can then not call the second. Both still reach Kafka. */
async function cut(links, random) {
  const how = random.pick(['refuse', 'drop'])
  for (const [from, to] of links) to.proxy.cuts.set(from.url, how)
  await sleep(random.between(3000, 8000))
  for (const [from, to] of links) to.proxy.cuts.delete(from.url)
}

function pickTwo({ servers }, random) {
  const first = random.pick(servers)
  return [first, random.pick(servers.filter((server) => server !== first))]
}

async function restartBrokers(stage, nodes, how, downMs) {
  await Promise.all(nodes.map((node) => node[how]()))
  await sleep(downMs)
  await Promise.all(nodes.map((node) => node.start()))
  await stage.kafka.ready()
  await stage.replicated()
}

async function spoil(proxies, direction, delayMs, durationMs) {
  for (const proxy of proxies) proxy.delaysMs[direction] = delayMs
  await sleep(durationMs)
  for (const proxy of proxies) proxy.delaysMs[direction] = 0
}

/** Kafka lets only an empty group's offsets be changed, and keeps a worker that was killed for its session. */
async function changeGroups({ workers, tools, namespace }, change) {
  await Promise.all(workers.map((worker) => worker.stop('SIGTERM')))
  const topics = (await tools.admin.topics()).filter(({ topic }) => topic.startsWith(`${namespace}.run.`))
  for (const { topic, partitionCount } of topics) {
    const group = { groupId: topic.replace('.run.', '.workers.'), topic, partitionCount }
    const hasChanged = () =>
      change(tools, group).then(
        () => true,
        () => false,
      )
    await until(hasChanged, 120_000)
  }
  for (const worker of workers) worker.start()
}

function deleteGroup(tools, { groupId }) {
  return tools.withKafkajs('admin', async (admin) => {
    const { groups } = await admin.describeGroups([groupId])
    if (groups[0].state !== 'Dead') await admin.deleteGroups([groupId])
  })
}

async function rewindGroup(tools, { groupId, topic, partitionCount }) {
  for (let partition = 0; partition < partitionCount; partition++) {
    await tools.commitOffset(groupId, { topic, partition, offset: 0, metadata: '' })
  }
}

/** Each does its harm and then undoes it. They come in four kinds, and one of each kind can be under way at once. */
export const FAULTS = {
  servers: {
    'kill a server': (stage, random) => restart(random.pick(stage.servers), 'SIGKILL', random.pick([0, 0, 9000])),
    'stop a server': (stage, random) => restart(random.pick(stage.servers), 'SIGTERM', random.between(0, 2000)),
    'freeze a server': (stage, random) => freeze(random.pick(stage.servers), random.pick([3500, 9000])),
    'stall a server': (stage, random) => stall([random.pick(stage.servers)], random.between(300, 1500)),
    'stall all servers': (stage, random) => stall(stage.servers, random.between(2000, 4000)),
    'wipe a server': (stage, random, server = random.pick(stage.servers)) =>
      restart(server, 'SIGKILL', 0, () => rmSync(server.dataDir, { recursive: true, force: true })),
  },
  workers: {
    'kill a worker': (stage, random) => restart(random.pick(stage.workers), 'SIGKILL', random.between(0, 2000)),
    'stop a worker': (stage, random) => restart(random.pick(stage.workers), 'SIGTERM', random.between(0, 2000)),
    'freeze a worker': (stage, random) => freeze(random.pick(stage.workers), random.pick([2000, 18_000])),
    "delete the workers' groups": (stage) => changeGroups(stage, deleteGroup),
    "rewind the workers' groups": (stage) => changeGroups(stage, rewindGroup),
  },
  kafka: {
    'kill a broker': (stage, random) =>
      restartBrokers(stage, [random.pick(stage.kafka.nodes)], 'kill', random.between(0, 6000)),
    // A broker that is asked to stop gives its partitions to others first, and takes them back later.
    'move leaders': (stage, random) => restartBrokers(stage, [random.pick(stage.kafka.nodes)], 'stop', 0),
    'elect other leaders': async (stage) => {
      const topics = (await stage.tools.admin.topics()).map(({ topic }) => topic)
      await electOtherLeaders(
        stage.tools,
        topics.filter((topic) => topic.startsWith(stage.namespace)),
      )
    },
    'impose quotas': async (stage, random) => {
      await setQuotas(stage.tools, 'duewheel', {
        consumer_byte_rate: 10_000,
        producer_byte_rate: random.pick([10_000, null]),
      })
      await sleep(random.between(3000, 10_000))
      await setQuotas(stage.tools, 'duewheel', { consumer_byte_rate: null, producer_byte_rate: null })
    },
    'cut connections': (stage) => stage.proxies.forEach((proxy) => proxy.cut()),
    'lose answers': (stage, random) =>
      spoil([random.pick(stage.proxies)], 'answers', Infinity, random.between(200, 2000)),
    'delay requests': (stage, random) =>
      spoil([random.pick(stage.proxies)], 'requests', random.pick([300, 12_000]), random.between(500, 3000)),
  },
  links: {
    'cut a server off from another, one way': (stage, random) => cut([pickTwo(stage, random)], random),
    'cut two servers apart': (stage, random, pair = pickTwo(stage, random)) => cut([pair, pair.toReversed()], random),
  },
}

/** Not among the random faults, since it takes so long. */
export function stopKafka(stage, downMs) {
  return restartBrokers(stage, stage.kafka.nodes, 'kill', downMs)
}
