import type { Command } from 'commander'
import { type Flags, jsonOf, operationsAt } from '../operations-api'
import { apiCommand } from '../options'
import { print, table } from '../output'

export function namespaceCommand(): Command {
  return apiCommand('namespace', 'show the settings that all servers and clients share', [], 'namespace').action(show)
}

async function show({ json, ...server }: Flags): Promise<void> {
  const settings = await operationsAt(server).namespace()
  if (json) return print(jsonOf(settings))
  const { namespace, shards, encoding, allowTarget, allowFollowUps, retention } = settings
  await print(
    table([
      ['namespace', namespace],
      ['shards', String(shards)],
      ['encoding', encoding],
      ['--allow-target', allowTarget.join() || 'none'],
      ['--allow-follow-ups', allowFollowUps.join() || 'none'],
      ['--retention', retention],
    ]),
  )
}
