import { buildProgram, withSubcommands } from '../../src/cli/program'
import { refuseRepeatedFlags } from '../../src/cli/repeated-flags'

/** The flags as the command would get them. */
function parse(path, args) {
  const command = path.reduce((parent, name) => parent.commands.find((child) => child.name() === name), buildProgram())
  refuseRepeatedFlags(command.configureOutput({ writeErr() {} }))
  command.parseOptions(args)
  return command.opts()
}

const pathOf = (command) => (command.parent ? [...pathOf(command.parent), command.name()] : [])
const VALUE_PAIRS = [
  ['1', '2'],
  ['11s', '22s'],
  ['1h', '2h'],
  ['2027-01-01T00:00Z', '2027-02-02T00:00Z'],
  ['2020-01-01T00:00Z', '2020-02-02T00:00Z'],
  ['one', 'two'],
  ['one=1', 'two=2'],
  ['one:11', 'two:22'],
  ['http://one', 'http://two'],
  ['Asia/Tokyo', 'Europe/Paris'],
  ['utf-8', 'utf-16le'],
]

function accepts({ parseArg }, values) {
  try {
    return values.every((value) => !parseArg || parseArg(value) !== undefined)
  } catch {
    return false
  }
}

test('every flag of every command, given twice, keeps both values or is refused', () => {
  const outcomes = withSubcommands(buildProgram()).flatMap((command) =>
    command.options
      .filter(({ required }) => required)
      .map((option) => {
        const values = option.argChoices?.slice(0, 2) ?? VALUE_PAIRS.find((pair) => accepts(option, pair))
        const flag = [...pathOf(command), option.long].join(' ')
        if (!values) return [flag, 'needs a pair in VALUE_PAIRS']
        const args = values.flatMap((value) => [option.long, value])
        try {
          const kept = JSON.stringify(parse(pathOf(command), args)[option.attributeName()])
          return [flag, values.every((value) => kept.includes(value.split('=')[0])) ? 'kept' : 'dropped']
        } catch (error) {
          return [flag, error.message.includes('more than once') ? 'refused' : error.message]
        }
      }),
  )
  expect(outcomes.filter(([, outcome]) => outcome !== 'kept' && outcome !== 'refused')).toEqual([])
  expect(Object.fromEntries(outcomes)).toMatchObject({
    'delete --prefix': 'refused',
    'delete --status': 'kept',
    'server --brokers': 'kept',
    'calendars --hours': 'kept',
  })
})

test.each([
  ['types', '--paced --no-paced', '--no-paced cannot be used with --paced'],
  ['schedule', '--header a=1 --header a=2', 'The header "a" has been given another value'],
])('%s %s is refused', (command, args, message) => {
  expect(() => parse([command], args.split(' '))).toThrow(message)
})

test('a flag may be repeated with the same value', () => {
  expect(parse(['delete'], ['--prefix', 'a', '--yes', '--prefix=a', '--yes'])).toMatchObject({ prefix: 'a', yes: true })
})
