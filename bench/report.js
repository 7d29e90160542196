const count = (number) => Math.round(number).toLocaleString('en-US')
const report = (label, text) => console.log(`  ${label.padEnd(14)}${text}`)

function reportLateness(lateness, where) {
  const sorted = Float64Array.from(lateness).sort()
  const shares = Object.entries({ least: 0, p50: 0.5, p99: 0.99, most: 1 })
  report(
    'lateness',
    `${shares.map(([name, share]) => `${name} ${count(sorted[Math.floor(share * (sorted.length - 1))])} ms`).join(', ')} (at ${where})`,
  )
}

module.exports = { count, report, reportLateness }
