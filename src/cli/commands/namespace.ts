import type { Command } from 'commander'
import { type Flags, jsonOf, operationsAt, withoutEnvironment } from '../operations-api'
import { apiCommand, option } from '../options'
import { print, table } from '../output'

export function namespaceCommand(): Command {
  const options = withoutEnvironment([
    option('--pause', 'dispatch nothing, and start no more jobs; running ones finish').conflicts('resume'),
    option('--resume', 'undo that, or begin work after a restore'),
  ])
  const description = 'show the settings that all servers and clients share, or pause everything'
  return apiCommand('namespace', description, options, 'namespace', 'namespace --pause').action(show)
}

async function show({ json, pause, resume, ...server }: Flags & { pause?: true; resume?: true }): Promise<void> {
  const operations = operationsAt(server)
  const wanted = pause ?? (resume && false)
  const settings = await (wanted === undefined ? operations.namespace() : operations.setNamespace({ paused: wanted }))
  if (json) return print(jsonOf(settings))
  const { namespace, paused, shards, encoding, allowTarget, allowFollowUps, retention } = settings
  await print(
    table([
      ['namespace', namespace],
      ['state', paused ? { text: 'paused', style: 'yellow' } : 'active'],
      ['shards', String(shards)],
      ['encoding', encoding],
      ['--allow-target', allowTarget.join() || 'none'],
      ['--allow-follow-ups', allowFollowUps.join() || 'none'],
      ['--retention', retention],
    ]),
  )
}
