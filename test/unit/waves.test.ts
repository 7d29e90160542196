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
    ['x', '{k}b {k}a'],
  ],
  [
    [command('y', '{k}b'), command('{k}b', '{k}a'), command('{k}a'), command('z', 'y')],
    ['{k}b {k}a', 'y', 'z'],
  ],
])('case %#: a job is sent after those that it waits for', (commands, expected) => {
  expect(wavesOf(commands, idOf).map(idsOf)).toEqual(expected)
})

test('every command is in one wave, and those of a job or a key keep their order', () => {
  const id = fc.constantFrom('a', 'b', 'c', '{k}a', '{k}b', '{l}a')
  const lists = fc.array(fc.tuple(id, fc.uniqueArray(id, { maxLength: 2 })), { minLength: 1 })
  fc.assert(
    fc.property(lists, (list) => {
      const commands = list.map(([jobId, after], index) => ({ ...command(jobId, ...after), index }))
      const byHome = (all) => all.toSorted((a, b) => homeNameOf(idOf(a)).localeCompare(homeNameOf(idOf(b))))
      expect(byHome(wavesOf(commands, idOf).flat())).toEqual(byHome(commands))
    }),
  )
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
