/**
 * A histogram for prom-client's registry that records many equal values in one call. With prom-client's own histogram,
 * a call for each value cost 4% in a burst.
 */
export class BulkHistogram {
  readonly type = 'histogram'
  private readonly bounds: number[]
  private readonly counts: number[]
  private sum = 0

  constructor(
    readonly name: string,
    readonly help: string,
    buckets: readonly number[],
  ) {
    this.bounds = [...buckets, Infinity]
    this.counts = this.bounds.map(() => 0)
  }

  observe(value: number, count: number): void {
    this.counts[this.bounds.findIndex((bound) => value <= bound)]! += count
    this.sum += value * count
  }

  get(): object {
    const { name, help, type } = this
    let total = 0
    const values: { metricName: string; labels: object; value: number }[] = this.bounds.map((bound, index) => ({
      metricName: `${name}_bucket`,
      labels: { le: bound === Infinity ? '+Inf' : bound },
      value: (total += this.counts[index]!),
    }))
    values.push({ metricName: `${name}_sum`, labels: {}, value: this.sum })
    values.push({ metricName: `${name}_count`, labels: {}, value: total })
    return { name, help, type, values }
  }
}
