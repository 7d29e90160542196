import { Counter, Gauge, Histogram, type Registry } from 'prom-client'
import { SECOND_MS } from '../../model/time/duration'
import { LATENESS_BUCKETS, NAMESPACE_LABEL } from '../../support/telemetry/metrics'
import type { EngineOptions } from '../messages'
import { type Meter, WORKER_OUTCOMES } from './executor'

const DURATION_BUCKETS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 900, 3600]

/** Its labels are bounded by the worker's own types. Workers that share a registry add up. */
export function workerMeter(registry: Registry, { namespace, types, slots: slotCounts }: EngineOptions): Meter {
  const labelNames = [NAMESPACE_LABEL, 'type']
  const shared = <Config, Metric>(Kind: new (config: Config) => Metric, config: Config & { name: string }): Metric =>
    (registry.getSingleMetric(config.name) as Metric | undefined) ??
    new Kind({ labelNames, ...config, registers: [registry] })

  const attempts = shared(Counter, {
    name: 'duewheel_worker_attempts_total',
    help: 'Attempts that have ended, by outcome.',
    labelNames: [...labelNames, 'outcome'],
  })
  const duration = shared(Histogram, {
    name: 'duewheel_worker_attempt_duration_seconds',
    help: 'How long handlers took.',
    buckets: DURATION_BUCKETS,
  })
  const lateness = shared(Histogram, {
    name: 'duewheel_worker_start_lateness_seconds',
    help: "How long after its scheduled time a run's first attempt started.",
    buckets: LATENESS_BUCKETS,
  })
  const running = shared(Gauge, { name: 'duewheel_worker_running_attempts', help: 'Handlers that are running.' })
  const slots = shared(Gauge, { name: 'duewheel_worker_slots', help: 'Handlers that may run at once.' })
  for (const [index, type] of types.entries()) {
    slots.labels(namespace, type).inc(slotCounts[index])
    running.labels(namespace, type).inc(0)
    for (const outcome of WORKER_OUTCOMES) attempts.labels(namespace, type, outcome).inc(0)
  }

  return {
    begin({ type, attempt, scheduledTime }) {
      const labels = { [NAMESPACE_LABEL]: namespace, type }
      const stopTimer = duration.startTimer(labels)
      running.inc(labels)
      if (attempt === 1) lateness.observe(labels, Math.max(Date.now() - scheduledTime.getTime(), 0) / SECOND_MS)
      return (outcome) => {
        stopTimer()
        running.dec(labels)
        attempts.inc({ ...labels, outcome })
      }
    },
    close() {
      for (const [index, type] of types.entries()) slots.labels(namespace, type).dec(slotCounts[index])
    },
  }
}
