import type { Command } from 'commander'
import type { PerKey, TypeSettings } from '../../client/type-settings'
import { COUNT_NAMES } from '../../model/stats'
import { EVENT_LEVELS } from '../../model/type-settings'
import { counted } from '../../support/plural'
import { concurrencyOption, type Flags, jsonOf, nullIfNone, operationsAt, withoutEnvironment } from '../operations-api'
import { apiCommand, option } from '../options'
import { type Cell, print, printToStderr, table } from '../output'
import { UsageError } from '../process'
import { type RemoveFlags, removeTypes } from './remove-types'

const CHANGES = [
  'pause',
  'resume',
  'rate',
  'concurrency',
  'lead',
  'events',
  'paced',
  'autoPaced',
  'keyRate',
  'keyConcurrency',
  'ordered',
]
const ORDERS = { true: true, strict: 'strict', false: false } as const

export function typesCommand(): Command {
  const options = [
    option('--pause', 'hold its dispatch, its retries and the starts of what is queued').conflicts('resume'),
    option('--resume', 'undo --pause'),
    option('--rate <n/time>', 'at most this many starts, such as 100/s; or "none"'),
    concurrencyOption('--concurrency <n>', 'at most this many attempts at once; or "none"'),
    option('--lead <duration>', 'publish executions this much early, for workers to hold: up to 5s; or "none"'),
    option('--events <level>', 'publish all status events, or leave out those before an outcome').choices(EVENT_LEVELS),
    option('--paced', 'keep due runs in the servers until workers are ready, so that keys and priorities count'),
    option('--no-paced', 'never pace it: keys limit nothing, and a priority is refused'),
    option('--auto-paced', 'the default: pace it once a job has a key or a priority').conflicts('paced'),
    option('--key-rate <n/time>', 'at most this many starts for each key; or "none"'),
    concurrencyOption('--key-concurrency <n>', 'at most this many attempts at once for each key; or "none"'),
    option(
      '--ordered <how>',
      "run each key's jobs one at a time, in order; if strict, a failed run holds its key",
    ).choices(Object.keys(ORDERS)),
    option('--remove', 'delete its topic and settings, if it has no unfinished jobs and no workers').conflicts(CHANGES),
    option('--cancel-jobs', 'with --remove: cancel its unfinished jobs first'),
    option('--move-to <type>', 'give its unfinished jobs this type instead').conflicts([...CHANGES, 'cancelJobs']),
    option('--remove-unused', 'remove every type that has no unfinished jobs, workers, pause or limit').conflicts([
      ...CHANGES,
      'remove',
      'moveTo',
    ]),
  ]
  return apiCommand(
    'types',
    "show each type's counts, or pause, limit, correct or remove one",
    withoutEnvironment(options),
    'types',
    'types email --pause',
    'types email --resume --rate 100/s --concurrency 20',
    'types email --lead 1s --events outcomes',
    'types webhook --ordered true --key-rate 10/s',
    'types emial --move-to email --remove',
    'types junk --remove --cancel-jobs',
  )
    .argument('[type]')
    .action(types)
}

interface TypesFlags extends Flags, RemoveFlags {
  pause?: true
  resume?: true
  rate?: string
  concurrency?: number | 'none'
  lead?: string
  events?: TypeSettings['events']
  paced?: boolean
  autoPaced?: true
  keyRate?: string
  keyConcurrency?: number | 'none'
  ordered?: keyof typeof ORDERS
}

async function types(type: string | undefined, flags: TypesFlags): Promise<void> {
  if (flags.remove ?? flags.removeUnused ?? flags.cancelJobs ?? flags.moveTo) return removeTypes(type, flags)
  const { pause, resume, rate, concurrency, lead, events, paced, autoPaced } = flags
  const operations = operationsAt(flags)
  const changes = {
    paused: pause ?? (resume && false),
    rate: nullIfNone(rate),
    concurrency: nullIfNone(concurrency),
    lead: nullIfNone(lead),
    events,
    paced: autoPaced ? null : paced,
    perKey: perKeyOf(flags),
  }
  if (Object.values(changes).some((value) => value !== undefined)) {
    if (type === undefined) throw new UsageError('name the type to change')
    const settings = await operations.setType(type, changes)
    const isHeld = !settings.paused && (await operations.namespace()).paused
    const words = [
      `${type} is ${isHeld ? 'held, since the namespace is paused' : settings.paused ? 'paused' : 'active'}`,
      `rate: ${settings.rate ?? 'no limit'}`,
      `concurrency: ${settings.concurrency ?? 'no limit'}`,
      ...(settings.lead ? [`lead: ${settings.lead}`] : []),
      ...(settings.events === 'outcomes' ? [`events: ${settings.events}`] : []),
      pacingText(settings),
    ]
    await print(flags.json ? jsonOf(settings) : words.filter(Boolean).join('; '))
    const known = await operations.types().catch(() => null)
    if (known && !known.some((other) => other.type === type && other.counts.jobs > 0)) {
      printToStderr(`Note that no job has the type ${type}.`)
    }
    return
  }
  const found = (await operations.types()).filter((other) => other.type === (type ?? other.type))
  if (flags.json) return print(jsonOf(found))
  if (found.length === 0) {
    return printToStderr(`${type === undefined ? 'No type has' : `No such type has`} jobs, a pause or a limit.`)
  }
  const rows = found.map(({ type, rate, concurrency, lead, events, counts, waiting, ...rest }) => [
    type,
    stateOf(rest),
    rate ?? '',
    String(concurrency ?? ''),
    ...COUNT_NAMES.map((name) => counts[name].toLocaleString('en-US')),
    waiting.toLocaleString('en-US'),
    lead ?? '',
    events ?? '',
    pacingText(rest),
  ])
  await print(
    table(
      rows,
      ['type', 'state', 'rate', 'concurrency', ...COUNT_NAMES, 'waiting', 'lead', 'events', 'pacing'].map((name) =>
        name.toUpperCase(),
      ),
    ),
  )
}

type TypeState = Pick<TypeSettings, 'paused'> & { namespacePaused: boolean; blockedKeys: number; overdue: number }

function stateOf({ paused, namespacePaused, blockedKeys, overdue }: TypeState): Cell {
  const pause = paused ? 'paused' : namespacePaused && 'namespace paused'
  const troubles = [
    blockedKeys > 0 && counted(blockedKeys, 'blocked key'),
    overdue > 0 && counted(overdue, 'overdue job'),
  ]
  const text = [pause, ...troubles].filter(Boolean).join(', ')
  return text ? { text, style: troubles.some(Boolean) ? 'red' : 'magenta' } : 'active'
}

function perKeyOf({ keyRate, keyConcurrency, ordered, paced }: TypesFlags): PerKey | null | undefined {
  if ((keyRate ?? keyConcurrency ?? ordered) === undefined) return paced === false ? null : undefined
  return { rate: nullIfNone(keyRate), concurrency: nullIfNone(keyConcurrency), ordered: ordered && ORDERS[ordered] }
}

function pacingText({ paced, pacing, perKey }: Pick<TypeSettings, 'paced' | 'pacing' | 'perKey'>): string {
  const { rate, concurrency, ordered } = perKey ?? {}
  const order = ordered && (ordered === 'strict' ? 'strictly ordered' : 'ordered')
  const limits = [order, rate, concurrency && `${concurrency} at once`].filter(Boolean)
  if (limits.length > 0) return `each key: ${limits.join(', ')}`
  if (paced) return pacing === 'auto' && !perKey ? 'paced automatically' : 'paced'
  return pacing === 'off' ? 'never paced' : ''
}
