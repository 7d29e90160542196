import { Counter, Gauge, type Registry } from 'prom-client'

/** A label `namespace` would clash with the one that Kubernetes adds. */
export const NAMESPACE_LABEL = 'duewheel_namespace'

export const LATENESS_BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800]

/**
 * Adds memory and CPU metrics, for processes that the CLI starts. prom-client's default metrics are avoided: they
 * sample the event loop constantly, and fail promtool's lint.
 */
export function describeProcess(registry: Registry, namespace: string): void {
  registry.setDefaultLabels({ [NAMESPACE_LABEL]: namespace })
  const registers = [registry]
  new Gauge({
    name: 'duewheel_process_resident_memory_bytes',
    help: 'Memory of this process.',
    registers,
    collect() {
      this.set(process.memoryUsage.rss())
    },
  })
  new Counter({
    name: 'duewheel_process_cpu_seconds_total',
    help: 'CPU time of this process.',
    registers,
    collect() {
      const { user, system } = process.cpuUsage()
      this.reset()
      this.inc((user + system) / 1e6)
    },
  })
}

/** Leaves out the samples whose `type` label is not wanted. */
export function metricsOfTypes(text: string, isWanted: (type: string) => boolean): string {
  return text.replace(/^.*?[{,]type="([^"]*)".*\n/gm, (line, type: string) => (isWanted(type) ? line : ''))
}
