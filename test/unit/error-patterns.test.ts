import { Pattern } from '../../src/model/error-patterns/pattern'
import { shapeOf } from '../../src/model/error-patterns/shape'
import { shortenError } from '../../src/model/error-patterns/stack-frames'
import { readFailureFilter, readRedriveRequest } from '../../src/model/failure-filter'
import { groupFailures, PassTally } from '../../src/server/failure-grouping/grouping'
import { CHECKED, failuresOf, HELD_OUT, python, TUNED, valuesFrom } from '../support/error-cases'
import { Random } from '../support/random'

function groupsOf(failures, shardCount = 1, passes = []) {
  return groupFailures(async (pass) => {
    passes.push(pass)
    const tallies = Array.from({ length: shardCount }, () => new PassTally(pass))
    failures.forEach((failure, index) => tallies[index % shardCount].add(failure))
    return JSON.parse(JSON.stringify(tallies.map((tally) => tally.parts())))
  })
}

const failuresWith = (errors) => errors.map((error, index) => ({ type: 't', runKey: `${index}`, error, failedAt: 1 }))
const countsOf = (groups) => Object.fromEntries(groups.map(({ pattern, count }) => [pattern, count]))
const times = (length, make) => Array.from({ length }, (_, index) => make(index))

/** For each group, the failures that its pattern selects when it is sent as a filter. */
function selectedBy(groups, failures) {
  const shapes = failures.map(({ error }) => shapeOf(error))
  return groups.map((group) => {
    const pattern = new Pattern(readFailureFilter({ pattern: group.pattern }).pattern)
    return failures.filter(({ type }, index) => type === group.type && pattern.fits(shapes[index]))
  })
}

test.each([
  ['order 7 is unpaid\n    at pay (pay.js:1)', 'order … is unpaid'],
  ['upstream timed out after 503 ms', 'upstream timed out after … ms'],
  ['upstream timed out after 30001ms', 'upstream timed out after …'],
  ['Error: 48213 does not exist', 'Error: … does not exist'],
  ['connect ECONNREFUSED 10.0.0.7:5432', 'connect ECONNREFUSED …:5432'],
  ['dial redis-2:6379 from 10.0.0.7:50312 at 10:25', 'dial …:6379 from … at …'],
  ['bounced: ada@example.com', 'bounced: …'],
  ['rows 1, 22, 333 are locked', 'rows … are locked'],
  ['no charge ch_xTgkQuPjiNueTm', 'no charge …'],
  ['a ≠ b\r\n\0c', 'a b ⏎ c'],
  ['bad barcode 4711', 'bad barcode …'],
  ['\n', '…'],
  ...['SQLSTATE[40001]', 'error:402', 'HTTP/1.1 418', 'ORA-00001', 'MySQL error 1062', 'exited with 2'].map((code) => [
    code,
    code.replace('1.1', '…'),
  ]),
])('the shape of %j is %j', (error, shape) => expect(shapeOf(error)).toBe(shape))

test.each([
  ['no user "…"', 'no user "Ada: the first"', true],
  ['order … got HTTP 503', 'order 404 got HTTP 503', true],
  ['order … got HTTP 503', 'order 42 got HTTP 429', false],
  ['charge … declined', 'charge 42: declined', true],
  ['order …', 'order is late', false],
  ['no tenant ‹…›', 'no tenant Acme & Sons', true],
  ['no tenant ‹…›', 'no tenant Acme: the database is down', false],
  ['‹…› not found ≠ config not found', 'config not found', false],
  ['‹…› '.repeat(300) + 'x y', 'x '.repeat(110) + 'x y', false],
])('the pattern %#: %j is fitted or not', (pattern, error, fits) => {
  expect(new Pattern(pattern).fits(shapeOf(error))).toBe(fits)
})

const CASES = { ...TUNED, ...CHECKED, ...HELD_OUT }

test.each(Object.keys(CASES))('each cause among the errors of %s has one group to itself', async (type) => {
  const failures = failuresOf({ [type]: CASES[type] }, 1, () => 110)
  const causes = selectedBy(await groupsOf(failures), failures).map((own) => [...new Set(own.map((one) => one.cause))])
  expect(causes.sort()).toEqual(CASES[type].map((_, cause) => [cause]))
})

test('patterns read as the errors do', async () => {
  const v = valuesFrom(new Random(1))
  const errors = [
    ...times(200, (index) => `order ${400 + index} is unpaid`),
    ...times(30, () => `customer ${v.person()} has no card`),
    ...times(20, () => `${v.word()} not found`),
    ...times(40, () => 'config not found'),
    ...times(3, (index) => `no user "${['Ada', 'bob', 'Cy Young'][index]}"`),
    ...times(2, () => python(v, "KeyError: 'currency'")),
    ...['HTTP 429 from the bank', 'HTTP 503 from the bank'],
  ]
  expect(countsOf(await groupsOf(failuresWith(errors)))).toEqual({
    'order … is unpaid': 200,
    'customer ‹…› has no card': 30,
    '‹…› not found ≠ config not found': 20,
    'config not found': 40,
    'no user "…"': 3,
    "KeyError: 'currency'": 2,
    'HTTP 429 from the bank': 1,
    'HTTP 503 from the bank': 1,
  })
})

test('among too many shapes to keep, counts are exact, a rare cause is found, and shards do not matter', async () => {
  const v = valuesFrom(new Random(2))
  const errors = [...times(5000, () => `no such tenant ${v.word()}`), ...times(900, () => 'the database is down')]
  const failures = failuresWith([...errors, 'the disk is full', 'no such tenant acme: timeout'])
  const passes = []
  const groups = await groupsOf(failures, 1, passes)
  expect([passes.length, countsOf(groups)]).toEqual([
    2,
    {
      'no such tenant ‹…›': 5000,
      'the database is down': 900,
      'the disk is full': 1,
      'no such tenant acme: timeout': 1,
    },
  ])
  expect(await groupsOf(failures.toReversed(), 7)).toEqual(groups)
})

const REAL = Object.values(CASES).flat()
const PIECES = [...' "\':.,\n…≠⏎😀', '‹…›', ' ≠ ', ': ', 'not', 'Ada', 'code ', '404', '42', 'user', '\ud800']

/** Real errors, or short ones of so few pieces that their templates overlap in every way. */
function randomCauses(random) {
  const randomCause = () => {
    const parts = times(random.between(1, 5), () =>
      random.chance(0.4) ? random.pick(['word', 'person', 'number', 'piece']) : { text: random.pick(PIECES) },
    )
    const gap = random.pick([' ', ' ', ''])
    const repeats = random.chance(0.05) ? 60 : 1
    const textOf = (part, v) => part.text ?? (part === 'piece' ? random.pick(PIECES) : v[part]())
    return (v) => times(repeats, () => parts.map((part) => textOf(part, v)).join(gap)).join(gap)
  }
  return { t: times(random.between(1, 10), () => (random.chance(0.3) ? random.pick(REAL) : randomCause())) }
}

const FIRST_SEED = Number(process.env.SEED ?? 1)

test.each(times(Number(process.env.SEEDS ?? 40), (index) => FIRST_SEED + index))(
  'seed %i: a filter selects just what its group counted, and no later failure fits two',
  async (seed) => {
    const random = new Random(seed)
    const causes = randomCauses(random)
    const failures = failuresOf(causes, seed, () => random.pick([1, 2, 6, 15, 50]))
    const groups = await groupsOf(failures)
    const selected = selectedBy(groups, failures)
    expect(selected.map(({ length }) => length)).toEqual(groups.map(({ count }) => count))
    expect(new Set(selected.flat()).size).toBe(failures.length)
    expect(selected.flat()).toHaveLength(failures.length)

    const later = selectedBy(
      groups,
      failuresOf(causes, -seed - 1, () => 20),
    ).flat()
    expect(new Set(later).size).toBe(later.length)

    const shuffled = failures.map((failure) => [random.next(), failure]).sort(([left], [right]) => left - right)
    expect(
      await groupsOf(
        shuffled.map(([, failure]) => failure),
        random.between(2, 9),
      ),
    ).toEqual(groups)
  },
)

test('an error that is too long loses its frames before its cause', () => {
  const frames = '  File "/app/pay.py", line 12, in charge\n    charge(order)\n'.repeat(50)
  expect(shortenError(`Traceback (most recent call last):\n${frames}KeyError: 'id'`, 2000)).toBe("KeyError: 'id'")
})

test('group is another name for pattern, and a redrive takes no expired run', () => {
  expect(readFailureFilter({ group: 'a' })).toEqual({ pattern: 'a' })
  expect(() => readFailureFilter({ group: 'a', pattern: 'b' })).toThrow('another name for pattern')
  expect(() => readRedriveRequest({ skip_expired: false })).toThrow('an expired run cannot be retried')
})
