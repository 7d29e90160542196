import { Command } from 'commander'
import { readEvent } from '../../client/views'
import { eventLine } from '../event-line'
import { examples, option, type ServerFlags, withServerOptions } from '../options'
import { print, printToStderr } from '../output'
import { stopRequested } from '../process'
import { ServerApi } from '../server-api'

interface Flags extends ServerFlags {
  type?: string
  from?: string
  reports?: boolean
  json?: boolean
}

export function watchCommand(): Command {
  return withServerOptions(new Command('watch'))
    .description('show events as they happen')
    .argument('[job-id]', "only this job's events")
    .addOption(option('--type <type>', "only this type's events"))
    .addOption(option('--from <time>', 'begin in the past: a time, or "start"'))
    .addOption(option('--reports', "also show workers' reports, such as heartbeats"))
    .addOption(option('--json', 'print JSON Lines'))
    .addHelpText('after', examples('watch --type email', 'watch invoice-42 --from start'))
    .action(watch)
}

async function watch(jobId: string | undefined, { type, from, reports, json, ...server }: Flags): Promise<void> {
  const stop = new AbortController()
  void stopRequested().then(() => stop.abort())
  const events = await new ServerApi(server).events({ job_id: jobId, type, from }, stop.signal)
  printToStderr('Watching. Ctrl-C stops it.')
  for await (const event of events) {
    if (reports || event.event_id) await print(json ? JSON.stringify(event) : eventLine(readEvent(event)))
  }
  if (!stop.signal.aborted) throw new Error('the server ended the stream: watch again, with --from to miss nothing')
}
