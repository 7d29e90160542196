import { fetchJob, type Servers } from './servers'
import { type Job, readJob } from './views'

export async function getJob(servers: Servers, jobId: string): Promise<Job | null> {
  const json = await fetchJob(servers, jobId)
  return json === null ? null : readJob(json)
}
