import { count, progress } from './progress'

const PERCENTILES = { p50: 0.5, p99: 0.99, most: 1 }

const percentile = (sorted, share) => sorted[Math.max(Math.ceil(share * sorted.length) - 1, 0)]
const format = (value) =>
  Math.abs(value) < 100 && !Number.isInteger(value) ? value.toFixed(value < 10 ? 2 : 1) : count(value)

function summary(values = []) {
  const sorted = values.toSorted((a, b) => a - b)
  if (sorted.length < 2) return sorted.map(format).join()
  const middle = (sorted.length - 1) / 2
  const median = (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2
  return `${format(median)} (${format(sorted[0])} to ${format(sorted.at(-1))})`
}

/** One scenario's figures, over all its rounds and systems. */
export class Results {
  #figures = new Map()
  #systems = new Set()

  /** What a scenario writes one round's figures to. */
  of(system) {
    this.#systems.add(system)
    const figure = (label, value) => {
      progress(`  ${label}: ${format(value)}`)
      const bySystem = this.#figures.get(label) ?? {}
      this.#figures.set(label, { ...bySystem, [system]: [...(bySystem[system] ?? []), value] })
    }
    const percentiles = (label, values) => {
      const sorted = Float32Array.from(values).sort()
      for (const [name, share] of Object.entries(PERCENTILES)) figure(`${label} ${name}, ms`, percentile(sorted, share))
    }
    return {
      figure,
      percentiles,
      lateness: (values, label = 'lateness at the handler') => percentiles(label, values),
      sizes: (bytes, jobs, when) =>
        Object.entries(bytes).forEach(([name, value]) => figure(`${name} ${when}, bytes a job`, value / jobs)),
      costs: (stage, costs) =>
        Object.entries(costs).forEach(([name, value]) => figure(`${stage}: ${name} a job`, value)),
    }
  }

  /** Markdown, with the median and the range in each cell. */
  table() {
    const systems = [...this.#systems]
    const rows = [...this.#figures].map(([label, values]) => [label, ...systems.map((name) => summary(values[name]))])
    const header = ['', ...systems]
    const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column].length)))
    return [header, widths.map((width) => '-'.repeat(width)), ...rows]
      .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`)
      .join('\n')
  }
}
