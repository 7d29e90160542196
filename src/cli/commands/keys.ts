import type { Command } from 'commander'
import type { Key, KeyFilter } from '../../client/type-settings'
import { KEY_STATES } from '../../model/key-filter'
import { DEFAULT_KEY_SETTINGS } from '../../model/key-settings'
import { LIMITS } from '../../model/limits'
import { counted } from '../../support/plural'
import { holdText } from '../job-text'
import { concurrencyOption, type Flags, jsonOf, nullIfNone, operationsAt, withoutEnvironment } from '../operations-api'
import { apiCommand, option, wholeNumber } from '../options'
import { print, printToStderr, table } from '../output'
import { UsageError } from '../process'

interface KeysFlags extends Flags {
  limit: number
  prefix?: string
  state?: KeyFilter['state']
  pause?: true
  resume?: true
  rate?: string
  concurrency?: number | 'none'
  weight?: number
  reset?: true
}

export function keysCommand(): Command {
  const changes = withoutEnvironment([
    option('--pause', "hold the key's runs").conflicts('resume'),
    option('--resume', 'undo --pause'),
    option('--rate <n/time>', 'at most this many starts, such as 10/s; or "none", for the type\'s --key-rate'),
    concurrencyOption('--concurrency <n>', 'at most this many at once; or "none", for the type\'s --key-concurrency'),
    option('--weight <n>', 'give the key this many times the usual share of turns', wholeNumber(1, LIMITS.keyWeight)),
    option('--reset', "drop all of the key's own settings").conflicts([
      'pause',
      'resume',
      'rate',
      'concurrency',
      'weight',
    ]),
  ])
  const filters = withoutEnvironment([
    option('--prefix <text>', 'only keys that begin with this'),
    option(
      '--state <state>',
      'only keys that are paused, blocked by a failed run, or have limits of their own',
    ).choices(KEY_STATES),
  ])
  return apiCommand(
    'keys',
    "show a paced type's keys with the most waiting, or pause or limit one",
    [option('--limit <n>', 'how many to show', wholeNumber(1, 100_000)).default(30), ...filters, ...changes],
    'keys webhook',
    'keys webhook --state blocked',
    'keys webhook acme --pause',
    'keys webhook acme --resume --rate 50/s --weight 3',
  )
    .argument('<type>')
    .argument('[key]')
    .action(keys)
}

async function keys(type: string, key: string | undefined, flags: KeysFlags): Promise<void> {
  const operations = operationsAt(flags)
  const { pause, resume, rate, concurrency, weight, reset } = flags
  const changes = reset
    ? DEFAULT_KEY_SETTINGS
    : { paused: pause ?? (resume && false), rate: nullIfNone(rate), concurrency: nullIfNone(concurrency), weight }
  if (Object.values(changes).some((value) => value !== undefined)) {
    if (key === undefined) throw new UsageError('name the key to change')
    const settings = await operations.setKey(type, key, changes)
    const words = [
      `The key ${key} of ${type} is ${settings.paused ? 'paused' : 'active'}`,
      `rate: ${settings.rate ?? "the type's"}`,
      `concurrency: ${settings.concurrency ?? "the type's"}`,
      `weight: ${settings.weight}`,
    ]
    return print(flags.json ? jsonOf(settings) : words.join('; '))
  }

  const { limit, prefix, state } = flags
  // One key more than is shown tells whether there are more.
  const all =
    key === undefined
      ? await operations.keys(type, { prefix, state, limit: limit + 1 })
      : [await operations.key(type, key)]
  const found = all.slice(0, limit)
  if (all.length > limit) printToStderr(`Only the first ${counted(limit, 'key')}: raise --limit for more.`)
  if (flags.json) return print(jsonOf(found))
  if (found.length > 0) {
    return print(table(found.map(rowOf), ['KEY', 'WAITING', 'RUNNING', 'RATE', 'CONCURRENCY', 'WEIGHT', 'HELD']))
  }
  if (prefix ?? state) return printToStderr(`No key of the type ${type} matches.`)
  const { paced, pacing, lead } = (await operations.types()).find((other) => other.type === type) ?? {}
  const tracksKeys = paced === true || (pacing !== 'off' && !lead)
  printToStderr(
    tracksKeys
      ? `No key of the type ${type} has runs waiting or running, or settings of its own.`
      : `The type ${type} is not paced, so its keys are not tracked: see "duewheel types ${type} --paced".`,
  )
}

function rowOf({ key, waiting, running, rate, concurrency, weight, held, until, failedRun }: Key): string[] {
  return [
    key,
    waiting.toLocaleString('en-US'),
    running.toLocaleString('en-US'),
    rate ?? '',
    String(concurrency ?? ''),
    weight === 1 ? '' : String(weight),
    held ? holdText(held, until?.toISOString() ?? null, failedRun?.jobId) : '',
  ]
}
