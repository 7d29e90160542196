import { Command } from 'commander'
import type { Contents } from '../../backup/restore/restore'
import { parseTime } from '../../model/time/time'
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

export function restoreCommand(): Command {
  const command = withKafkaOptions(new Command('restore'), 'the one that was backed up')
    .description('fill an empty namespace from a backup, and leave it paused')
    .argument('<dir>', 'the directory that "duewheel backup" has written')
    .addOption(compressionOption())
    .addOption(option('--schema-registry <url>', "the new cluster's registry, if it has another address"))
    .addOption(option('--no-create-topics', 'use the topics that "duewheel topics apply" has made'))
    .addOption(jsonOption())
  const choices = [
    option('--at <time>', 'the latest moment before this, such as 2027-03-01T09:00Z', (text) => parseTime(text)),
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
  if (damage.length > 0) throw new Error(damage.map(({ message }) => message).join('; '))
  const contents = await contentsOf(await chooseMoment(directory, at))
  if (json) return print(JSON.stringify({ ...jsonOf(contents), moments }))
  await print(`\nEvery file is whole. A restore would bring back ${headingOf(contents)}\n${contentsText(contents)}`)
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
  return { ...contents, at: textOf(contents.at) }
}

function headingOf({ namespace, shards, at }: Contents): string {
  return `the namespace ${namespace}, with ${counted(shards, 'shard')}, as of ${textOf(at)}:`
}

function contentsText({ counts, unapplied, operations }: Contents): string {
  const rows: [number, string][] = [
    [counts.jobs, 'jobs'],
    [counts.pending, 'runs pending'],
    [counts.queued, 'runs queued'],
    [counts.running, 'runs running'],
    [counts.paused, 'jobs paused'],
    [counts.failed, 'jobs failed'],
    [unapplied.commands, 'commands still to apply'],
    [unapplied.reports, "workers' results still to apply"],
    [unapplied.messages, 'messages between shards still to apply'],
    [operations, 'bulk operations or redrives under way, which go on'],
  ]
  const shown = rows.filter(([count], index) => index === 0 || count > 0)
  const width = Math.max(...shown.map(([count]) => count.toLocaleString('en').length))
  return shown.map(([count, what]) => `  ${count.toLocaleString('en').padStart(width)} ${what}`).join('\n')
}

function nextStepsText({ namespace, at, counts }: Contents): string {
  return [
    'It is paused. Once it is resumed, these run again under their run keys:',
    `  - up to ${counted(counts.queued + counts.running, 'attempt')} that had been dispatched by then;`,
    `  - whatever has run since ${textOf(at)}.`,
    'Recurring jobs make up for missed occurrences as their "misfire" says.',
    '',
    `Start the servers with --namespace ${namespace}, cancel whatever must not run again, and then:`,
    '  duewheel namespace --resume',
  ].join('\n')
}
