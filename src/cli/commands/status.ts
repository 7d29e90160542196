import type { Command } from 'commander'
import type { JobView } from '../../model/job-view'
import type { Finding, StatusView, WorkersView } from '../../model/overview'
import { counted } from '../../support/plural'
import { apiCommand, option, type ServerFlags } from '../options'
import { print, printable, printToStderr, styled } from '../output'
import { ServerApi } from '../server-api'

const WORKERS_NAMED_MAX = 5

export function statusCommand(): Command {
  const strict = option('--strict', 'exit with 1 on a warning too')
  const production = option('--production', 'also check what a production deployment should have')
  const description = 'say what is wrong, and exit with 1 if jobs are late or at risk'
  return apiCommand('status', description, [strict, production], 'status', 'status --production --strict').action(
    showStatus,
  )
}

async function showStatus({
  json,
  strict,
  production,
  ...server
}: ServerFlags & Partial<Record<'json' | 'strict' | 'production', true>>): Promise<void> {
  const api = new ServerApi(server)
  const { body } = await api.call('GET', production ? '/status?production=true' : '/status')
  const { ok, namespace, findings } = JSON.parse(body) as StatusView
  const counts = (['error', 'warning'] as const).flatMap((severity) => {
    const { length } = findings.filter((finding) => finding.severity === severity)
    return length > 0 ? counted(length, severity) : []
  })
  const hasFailed = !ok || (strict && findings.length > 0)
  const summary = `${namespace} ${hasFailed ? 'needs attention' : 'is working'}: ${counts.join(' and ') || 'nothing is wrong'}`
  const lines = [
    ...findings.map(findingText),
    ...(json ? [] : await httpWorkerLines(api)),
    ...(hasFailed ? [] : [`${summary}.`]),
  ]
  await print(json ? body : lines.join('\n\n'))
  if (hasFailed) throw new Error(summary)
}

/** Kafka's own tools cannot list these workers. Errors are ignored, since a finding names their cause. */
async function httpWorkerLines(api: ServerApi): Promise<string[]> {
  const { types } = await api.call('GET', '/workers').then(
    ({ body }) => JSON.parse(body) as { types: WorkersView[] },
    () => ({ types: [] }),
  )
  const lines = types.flatMap(({ type, workers }) => {
    const names = workers.flatMap(({ via, client_id }) => (via === 'http' ? printable(client_id) : []))
    const more = names.length > WORKERS_NAMED_MAX ? ` and ${names.length - WORKERS_NAMED_MAX} more` : ''
    return names.length > 0
      ? `Workers over HTTP for ${type}: ${names.slice(0, WORKERS_NAMED_MAX).join(', ')}${more}`
      : []
  })
  return lines.length > 0 ? [lines.join('\n')] : []
}

/** Explains why an overdue job has not started. Errors are ignored, since the job is still worth showing. */
export async function explainDelay(api: ServerApi, { status, next_run_at, type }: JobView): Promise<void> {
  if (status !== 'QUEUED' && !(Date.parse(next_run_at ?? '') < Date.now())) return
  const { findings } = await api.call('GET', '/status').then(
    ({ body }) => JSON.parse(body) as StatusView,
    () => ({ findings: [] }),
  )
  for (const finding of findings) if (finding.type === type) printToStderr(`\n${findingText(finding)}`)
}

function findingText({ severity, message, advice }: Finding): string {
  const label = styled(severity === 'error' ? 'red' : 'yellow', severity.toUpperCase().padEnd(9))
  return `${label}${printable(message)}\n${' '.repeat(9)}${styled('dim', printable(advice))}`
}
