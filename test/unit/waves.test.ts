import fc from 'fast-check'
import { WaveSender } from '../../src/client/wave-sender'
import { homeNameOf } from '../../src/model/job-id'
import { wavesOf } from '../../src/model/waves'

const command = (jobId, ...after) => ({ record: { key: jobId }, links: after.length > 0 ? { jobId, after } : null })
const idOf = ({ record }) => record.key
const idsOf = (commands) => commands.map(idOf).join(' ')

test.each([
  [
    [command('c', 'b'), command('b', 'a'), command('a'), command('d', 'elsewhere')],
    ['a d', 'b', 'c'],
  ],
  [
    [command('a1'), command('b1', 'a1'), command('a2'), command('b2', 'a2')],
    ['a1 a2', 'b1 b2'],
  ],
  [[command('{k}a'), command('{k}b', '{k}a')], ['{k}a {k}b']],
  [
    [command('{k}a'), command('x', '{k}a'), command('{k}b', 'x'), command('{k}c')],
    ['{k}a', 'x', '{k}b {k}c'],
  ],
  [
    [command('{k}b', '{k}a'), command('{k}a', 'x'), command('x')],
    ['x', '{k}a {k}b'],
  ],
  [
    [command('y', '{k}b'), command('{k}b', '{k}a'), command('{k}a'), command('z', 'y')],
    ['{k}a {k}b', 'y', 'z'],
  ],
  [
    [command('{k}a', 'x'), command('{k}b'), command('x')],
    ['x', '{k}a {k}b'],
  ],
  [
    [command('{k}a', 'x'), command('{k}c'), command('x', '{k}b'), command('{k}b'), command('{k}d')],
    ['{k}c {k}b', 'x', '{k}a {k}d'],
  ],
  [
    [command('{k}a', '{l}d'), command('{k}b'), command('{l}c', '{k}b'), command('{l}d')],
    ['{k}b', '{l}c {l}d', '{k}a'],
  ],
  [
    [command('{k}b', '{k}a'), command('{k}a'), command('{l}a', 'x'), command('{l}b'), command('x')],
    ['x {k}a {k}b', '{l}a {l}b'],
  ],
])('case %#: a job is sent after those that it waits for', (commands, expected) => {
  expect(wavesOf(commands, idOf).map(idsOf)).toEqual(expected)
})

describe('in any list', () => {
  const IDS = ['a', '{k}a', '{l}a', 'b', '{k}b', '{l}b', 'c', '{k}c']
  const id = fc.constantFrom(...IDS)
  const anyLists = fc
    .array(fc.tuple(id, fc.uniqueArray(id, { maxLength: 2 })), { minLength: 1 })
    .map((list) => list.map(([jobId, after], index) => ({ ...command(jobId, ...after), index })))
  const listsWithoutCycles = anyLists.map((list) =>
    list.map((given) => ({
      ...given,
      links: { after: given.links?.after.filter((jobId) => IDS.indexOf(jobId) < IDS.indexOf(idOf(given))) ?? [] },
    })),
  )
  const keyOf = (given) => homeNameOf(idOf(given))
  const sortedBy = (nameOf, all) => all.toSorted((a, b) => nameOf(a).localeCompare(nameOf(b)))
  const holds = (lists, check) => fc.assert(fc.property(lists, check), { numRuns: 1000 })

  test("every command is sent once, and a job's keep their order", () =>
    holds(anyLists, (list) => void expect(sortedBy(idOf, wavesOf(list, idOf).flat())).toEqual(sortedBy(idOf, list))))

  test('Kafka has each command of a job before those that wait for it', () =>
    holds(listsWithoutCycles, (list) => {
      const sent = wavesOf(list, idOf).flatMap((wave, number) => wave.map((given) => ({ ...given, wave: number })))
      const overtaken = sent.flatMap((waiter, place) =>
        sent.filter(
          (other, otherPlace) =>
            waiter.links.after.includes(idOf(other)) &&
            (keyOf(other) === keyOf(waiter) ? otherPlace > place : other.wave >= waiter.wave),
        ),
      )
      expect(overtaken).toEqual([])
    }))

  test('only a job that waits can lose its place in its key, and none does in a list that is in running order', () =>
    holds(listsWithoutCycles, (list) => {
      const waiterIds = list.filter(({ links }) => links.after.length > 0).map(idOf)
      const sent = wavesOf(list, idOf).flat()
      const isPassed = (given, place) =>
        sent.slice(0, place).some((other) => keyOf(other) === keyOf(given) && other.index > given.index)
      expect(sent.filter(isPassed).filter((given) => !waiterIds.includes(idOf(given)))).toEqual([])
      const inOrder = list.toSorted((a, b) => IDS.indexOf(idOf(a)) - IDS.indexOf(idOf(b)))
      expect(sortedBy(keyOf, wavesOf(inOrder, idOf).flat())).toEqual(sortedBy(keyOf, inOrder))
    }))
})

test('a later call waits only for held commands of its own jobs, also if their call fails', async () => {
  const [sender, sent, firstWave] = [new WaveSender(), [], { fail: null }]
  const record = async (wave) => void sent.push(idsOf(wave))
  const flow = sender.send([command('b', 'a'), command('a')], async (wave) => {
    await record(wave)
    await new Promise((_, reject) => (firstWave.fail = reject))
  })
  const later = [sender.send([command('b'), command('c')], record), sender.send([command('c')], record)]
  await sender.send([command('other')], record)
  expect(sent).toEqual(['a', 'other'])
  firstWave.fail(new Error('no leader'))
  await expect(flow).rejects.toThrow('no leader')
  await Promise.all(later)
  expect(sent).toEqual(['a', 'other', 'b c', 'c'])
})
