import { findClassPath, findJava } from '../../src/local-kafka/jars'
import { until } from '../support/until'

/** Starts JavaWorker.java, and schedules jobs one by one until it has run one. */
export async function javaWorker(deployment, type) {
  const { brokers, namespace, client } = deployment
  const options = ['-XX:TieredStopAtLevel=1', '-cp', await findClassPath(), require.resolve('./JavaWorker.java')]
  const java = deployment.program(await findJava(), [...options, brokers, namespace, type])
  const ran = () => java.stdout.split(/\r?\n/).filter(Boolean)
  await until(async () => {
    await client.result((await client.schedule({ type })).jobId)
    return ran().length > 0
  }, 120_000)
  return { ran, stop: () => (java.child.stdin.write('stop'), java.output()) }
}
