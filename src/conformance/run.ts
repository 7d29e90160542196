import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { LocalKafka } from '../local-kafka/local-kafka'
import { readChoice } from '../model/field-readers'
import { messageOf } from '../support/logger'
import { StopStack } from '../support/stop-stack'
import { CASES } from './cases'
import { Trial, type TrialOptions } from './trial'

export interface ConformanceOptions extends Pick<TrialOptions, 'command' | 'patienceMs' | 'signal'> {
  /** By default, a local Kafka is started. */
  brokers?: string
  cases?: readonly string[]
}

export interface Verdict {
  name: string
  /** Null if the worker passed. */
  fault: string | null
  /** The end of what the worker wrote to stderr. */
  stderr: string
}

/** Runs the cases in turn, and yields each one's verdict. */
export async function* checkConformance(options: ConformanceOptions): AsyncGenerator<Verdict> {
  const known = Object.keys(CASES)
  const names = new Set((options.cases ?? known).map((name) => readChoice('case', name, known)))
  const stops = new StopStack()
  try {
    const directory = await mkdtemp(join(tmpdir(), 'duewheel-conformance-'))
    stops.push(() => rm(directory, { recursive: true, force: true }))
    const kafka = options.brokers ? null : await LocalKafka.start({ directory: join(directory, 'kafka') })
    if (kafka) stops.push(() => kafka.stop())
    const trial = new Trial({
      ...options,
      brokers: options.brokers ?? kafka!.brokers,
      dataDir: join(directory, 'server'),
    })
    stops.push(() => trial.close())
    await trial.startServer()
    for (const name of names) {
      trial.startWorkerIfEnded()
      const fault = await CASES[name]!(trial).then(() => null, messageOf)
      options.signal.throwIfAborted()
      yield { name, fault, stderr: trial.worker!.stderr }
      if (fault === null) continue
      // A worker that has failed a case may have slots taken for good, and the next case should not pay for that.
      trial.worker!.signal('SIGKILL')
      await trial.worker!.ended
      for await (const { jobId } of trial.client.list()) await trial.client.delete(jobId)
    }
  } finally {
    await stops.stopAll()
  }
}
