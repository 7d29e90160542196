import type { KeySettings } from '../model/key-settings'
import { jobPath, pathWith } from '../support/http-call'
import { rawMembers } from '../support/raw-json'
import type { ServerPool } from './server-pool'
import { typePath } from './type-settings'

/** The library finds the servers through Kafka, and the command line is given one. */
export type Servers = Pick<ServerPool, 'call'>

const PAGE_JOBS = 1000

export async function callJson<Answer>(
  servers: Servers,
  method: string,
  path: string,
  body?: unknown,
  timeoutMs?: number,
): Promise<Answer> {
  return JSON.parse(await servers.call({ method, path, body: JSON.stringify(body) }, timeoutMs)) as Answer
}

/** The job's JSON text, or null if there is no such job. */
export function fetchJob(servers: Servers, jobId: string): Promise<string | null> {
  return fetchIfFound(servers, jobPath(jobId))
}

/** The keys of a type that have settings of their own. */
export async function fetchKeySettings(servers: Servers, type: string): Promise<Map<string, KeySettings>> {
  const { keys } = await callJson<{ keys: Record<string, KeySettings> }>(
    servers,
    'GET',
    `${typePath(type)}/key-settings`,
  )
  return new Map(Object.entries(keys))
}

export async function fetchIfFound(servers: Servers, path: string): Promise<string | null> {
  try {
    return await servers.call({ method: 'GET', path })
  } catch (error) {
    if ((error as { code?: unknown }).code === 'not_found') return null
    throw error
  }
}

/** Yields pages of jobs as JSON text, ordered by id. A page can be empty. */
export async function* jobPages(
  servers: Servers,
  filter: Partial<Record<string, string>>,
  limit = PAGE_JOBS,
): AsyncGenerator<string[]> {
  let cursor: string | undefined
  do {
    const path = pathWith('/jobs', { ...filter, limit: Math.min(limit, PAGE_JOBS), cursor })
    const page = Object.fromEntries(
      rawMembers(await servers.call({ method: 'GET', path })).map(({ name, text }) => [name, text]),
    )
    yield rawMembers(page.jobs!).map(({ text }) => text)
    cursor = (JSON.parse(page.cursor!) as string | null) ?? undefined
  } while (cursor !== undefined)
}
