import { Command } from 'commander'
import type { Contents } from '../../backup/restore/restore'
import { parseTime } from '../../model/time/time'
import { InvalidValue } from '../../support/invalid-value'
import { counted } from '../../support/plural'
import { SILENT_LOGGER } from '../../support/logger'
import { compressionOption, type KafkaFlags, kafkaOf, withKafkaOptions } from '../kafka-options'
import { withoutEnvironment } from '../operations-api'
import { examples, jsonOption, option } from '../options'
import { print, printToStderr, sizeText, table } from '../output'
import { Progress } from '../progress'

interface Flags extends KafkaFlags {
  at?: number
  dryRun?: boolean
  createTopics: boolean
  json?: boolean
}

const textOf = (time: number): string => new Date(time).toISOString()

function readMoment(text: string): number {
  let time: number
  try {
    time = parseTime(text)
  } catch {
    throw new InvalidValue('It must be a time with its offset, such as 2027-03-01T09:00Z or "2027-03-01 10:00 +01:00".')
  }
  // A mistyped date would otherwise restore the very mistake that it should undo.
  if (time > Date.now()) throw new InvalidValue('It is in the future. For the latest moment, leave --at out.')
  return time
}

export function restoreCommand(): Command {
  const command = withKafkaOptions(new Command('restore'), 'the one that was backed up')
    .description('fill an empty namespace from a backup, and leave it paused')
    .argument('<dir>', 'the directory that "duewheel backup" has written')
    .addOption(compressionOption())
    .addOption(option('--schema-registry <url>', "the new cluster's registry, if it has another address"))
    .addOption(option('--no-create-topics', 'use the topics that "duewheel topics apply" has made'))
    .addOption(jsonOption())
  const choices = [
    option('--at <time>', 'the latest moment up to this time, such as 2027-03-01T09:00Z', readMoment),
    option('--dry-run', 'check every file, and show the moments and the counts; it needs no Kafka'),
  ]
  for (const choice of withoutEnvironment(choices)) command.addOption(choice)
  return command
    .addHelpText(
      'after',
      examples(
        'restore ./backup --dry-run',
        'restore ./backup --brokers localhost:9092 --namespace recovered --at 2027-03-01T09:00Z',
      ),
    )
    .action((directory: string, flags: Flags) => (flags.dryRun ? check(directory, flags) : restore(directory, flags)))
}

async function check(directory: string, { at, json }: Flags): Promise<void> {
  // Loaded here, so that other commands start without the stored formats.
  const { checkBackup, chooseMoment } = await import('../../backup/restore/choose-moment.js')
  const { contentsOf } = await import('../../backup/restore/restore.js')
  const { spans, damage } = await checkBackup(directory)
  const moments = spans.map(({ from, to, count }) => ({ from: textOf(from), to: textOf(to), count }))
  const rows = moments.map(({ from, to, count }) => [from, to, count.toLocaleString('en')])
  if (!json && rows.length > 0) await print(table(rows, ['FROM', 'TO', 'MOMENTS']))
  for (const { message } of damage) printToStderr(message)
  const contents = await contentsOf(await chooseMoment(directory, at))
  const verdict = damage.length > 0 ? 'The files of this moment are whole' : 'Every file is whole'
  if (json) await print(JSON.stringify({ ...jsonOf(contents), moments }))
  else await print(`\n${verdict}. A restore would bring back ${headingOf(contents)}\n${contentsText(contents)}`)
  if (damage.length > 0) throw new Error('that moment can be restored, but some others cannot')
}

async function restore(directory: string, flags: Flags): Promise<void> {
  const kafka = kafkaOf(flags)
  const { chooseMoment } = await import('../../backup/restore/choose-moment.js')
  const { restore } = await import('../../backup/restore/restore.js')
  const chosen = await chooseMoment(directory, flags.at)
  const progress = new Progress()
  const contents = await restore(chosen, {
    ...kafka,
    namespace: flags.namespace,
    createTopics: flags.createTopics,
    logger: { ...SILENT_LOGGER, warn: (_, message) => printToStderr(message) },
    onProgress: (bytes) => progress.show(sizeText(bytes)),
  }).finally(() => progress.clear())
  if (flags.json) return print(JSON.stringify(jsonOf(contents)))
  await print(`Restored ${headingOf(contents)}\n${contentsText(contents)}\n\n${nextStepsText(contents)}`)
}

function jsonOf(contents: Contents): object {
  const operations = contents.operations.map((operation) => ({ ...operation, at: textOf(operation.at) }))
  return { ...contents, at: textOf(contents.at), operations }
}

function headingOf({ namespace, shards, at }: Contents): string {
  return `the namespace ${namespace}, with ${counted(shards, 'shard')}, as of ${textOf(at)}:`
}

function contentsText({ counts, partial, unapplied, operations }: Contents): string {
  const rows: [count: number, noun: string, rest: string][] = [
    [counts.jobs, 'job', partial ? 'or more, since a reshard was still moving the counts' : ''],
    [counts.pending, 'run', 'pending'],
    [counts.queued, 'run', 'queued'],
    [counts.running, 'run', 'running'],
    [counts.paused, 'job', 'paused'],
    [counts.failed, 'job', 'failed'],
    [unapplied.commands, 'command', 'still to apply'],
    [unapplied.reports, 'report', 'from workers still to apply'],
    [unapplied.messages, 'message', 'between shards still to apply'],
  ]
  const shown = rows.filter(([count], index) => index === 0 || count > 0)
  const lines = shown.map(([count, noun, rest]) => `  ${counted(count, noun)} ${rest}`.trimEnd())
  return [...lines, ...operations.map(operationText)].join('\n')
}

function operationText({ id, op, at }: Contents['operations'][number]): string {
  const name = op === 'redrive' ? op : `bulk ${op}`
  return `  the ${name} ${id} is under way, and goes on when a server starts: for the moment before it, give --at ${textOf(at - 1)}`
}

function nextStepsText({ namespace, at, counts }: Contents): string {
  return [
    'It is paused. Once it is resumed, these run again under their run keys:',
    `  - up to ${counted(counts.queued + counts.running, 'attempt')} that had been dispatched by then;`,
    `  - whatever has run since ${textOf(at)}.`,
    'Recurring jobs make up for missed occurrences as their "misfire" says.',
    '',
    `Start servers with --namespace ${namespace}. To go on there, cancel whatever must not run again, and then:`,
    '  duewheel namespace --resume --url ONE_OF_THOSE_SERVERS',
  ].join('\n')
}
