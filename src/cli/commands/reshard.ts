import type { Command } from 'commander'
import { UnavailableError } from '../../client/errors'
import { callJson, type Servers } from '../../client/servers'
import { LIMITS } from '../../model/limits'
import { RESHARD_ACTIVITIES, type ReshardPlanView, type ReshardView } from '../../model/reshard'
import { sleep, systemClock } from '../../support/clock'
import { messageOf } from '../../support/logger'
import { confirm } from '../confirm'
import { type Flags, serversAt, withoutEnvironment } from '../operations-api'
import { apiCommand, option, wholeNumber } from '../options'
import { print, printToStderr, sizeText, table } from '../output'
import { UsageError } from '../process'
import { Progress } from '../progress'

const POLL_MS = 500
/** The server that is asked may be restarted meanwhile. */
const SILENCE_MAX_MS = 60_000

interface ReshardFlags extends Flags {
  partitions?: number
  dryRun?: true
  yes?: true
  stop?: true
}

export function reshardCommand(): Command {
  const options = withoutEnvironment([
    option(
      '--partitions <n>',
      'the new number of shards: a multiple of the present one',
      wholeNumber(1, LIMITS.shards),
    ),
    option('--dry-run', 'only check the disks and the rights'),
    option('--yes', 'do not ask first'),
    option('--stop', 'call the reshard off, before its cut-over').conflicts(['partitions', 'dryRun']),
  ])
  const description = 'add shards while everything runs, or show how far that has come'
  return apiCommand('reshard', description, options, 'reshard --partitions 24', 'reshard', 'reshard --stop').action(
    reshard,
  )
}

async function reshard(flags: ReshardFlags): Promise<void> {
  const { partitions, dryRun, yes, stop, json } = flags
  const servers = serversAt(flags)
  const show = (view: ReshardView): Promise<void> => print(json ? JSON.stringify(view) : textOf(view))
  if (stop) return show(await watch(servers, await callJson(servers, 'DELETE', '/reshard')))
  const present = await callJson<ReshardView>(servers, 'GET', '/reshard')
  if (partitions === undefined && dryRun) throw new UsageError('--dry-run needs --partitions')
  // Running the command again after it has died is no mistake.
  if (partitions === undefined || (present.phase === 'done' && present.to === partitions)) return show(present)

  let view = await callJson<ReshardView>(servers, 'POST', '/reshard', { partitions, dry_run: true })
  if (view.phase === 'planned') {
    if (dryRun) return print(json ? JSON.stringify(view) : planText(view as ReshardPlanView))
    if (!yes) await askFirst(view as ReshardPlanView)
    view = await callJson(servers, 'POST', '/reshard', { partitions })
  } else if (dryRun) return show(view)
  printToStderr('This goes on without this command. "duewheel reshard --stop" calls it off, until its cut-over.')
  const last = await watch(servers, view)
  if (last.phase === 'called_off') {
    throw new Error(`the reshard was called off, and the namespace has ${last.from} shards`)
  }
  await show(last)
}

async function askFirst(plan: ReshardPlanView): Promise<void> {
  printToStderr(planText(plan))
  if (!process.stdin.isTTY) throw new UsageError('the number of shards can never go down again: give --yes to go ahead')
  if (!(await confirm('The number of shards can never go down again. Go ahead?'))) {
    throw new Error('nothing was changed')
  }
}

/** Returns once the reshard has ended. */
async function watch(servers: Servers, first: ReshardView): Promise<ReshardView> {
  const progress = new Progress()
  let [view, heardAtMs, announced] = [first, systemClock.uptimeMs(), '']
  try {
    while (view.phase && view.phase in RESHARD_ACTIVITIES) {
      const text = RESHARD_ACTIVITIES[view.phase as keyof typeof RESHARD_ACTIVITIES]
      if (text !== announced) {
        progress.clear()
        printToStderr(`Now ${(announced = text)}.`)
      }
      progress.show(view.waiting_for ? `waiting for ${view.waiting_for}` : text, view.progress ?? 0)
      await sleep(POLL_MS)
      try {
        view = await callJson(servers, 'GET', '/reshard')
        heardAtMs = systemClock.uptimeMs()
      } catch (error) {
        if (systemClock.uptimeMs() - heardAtMs < SILENCE_MAX_MS) continue
        throw new UnavailableError(`${messageOf(error)}. The reshard goes on, and any server shows it`, false)
      }
    }
    return view
  } finally {
    progress.clear()
  }
}

function textOf({ phase, from, to, progress, waiting_for }: ReshardView): string {
  if (phase === null) return `The namespace has ${from} shards, and has had no reshard.`
  if (phase === 'done') return `The reshard from ${from} shards is done. The namespace has ${to}.`
  if (phase === 'called_off') return `The reshard to ${to} shards was called off. The namespace has ${from}.`
  const state = `${RESHARD_ACTIVITIES[phase as keyof typeof RESHARD_ACTIVITIES]}, at ${Math.floor((progress ?? 0) * 100)}%`
  return `The reshard from ${from} to ${to} shards is ${state}.${waiting_for ? ` It waits for ${waiting_for}.` : ''}`
}

function planText({ from, to, servers, changelog_bytes }: ReshardPlanView): string {
  const rows = servers.map(({ url, needed_bytes, free_bytes }) => [url, sizeText(needed_bytes), sizeText(free_bytes)])
  return [
    `The servers have the rights and the disk to go from ${from} to ${to} shards.`,
    table(rows, ['SERVER', 'NEEDS', 'HAS FREE']),
    `The brokers need about ${sizeText(changelog_bytes)} more for each replica, until they have compacted the changelog.`,
  ].join('\n')
}
