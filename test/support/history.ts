import { readExecution } from './bytes'

/** What the checker needs, read from a real namespace. */
export async function readHistory(tools, namespace, types) {
  const runs = await Promise.all(types.map((type) => tools.read(`${namespace}.run.${type}`)))
  return {
    executions: runs.flat().map(({ value, timestamp }) => ({ ...readExecution(value), timestamp })),
    deadLetters: await tools.readJson(`${namespace}.dead`),
    rejected: await tools.readJson(`${namespace}.rejected`),
    events: await tools.readJson(`${namespace}.status`),
  }
}
