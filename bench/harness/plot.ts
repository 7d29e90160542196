import { percentile } from './results'

const FRAME = { width: 760, height: 380, left: 70, right: 610, top: 45, bottom: 330 }
const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7']
/** The x axis counts nines: 0 is the least, 2 is p99. */
const NINES = ['least', 'p90', 'p99', 'p99.9']
const POINTS = 120

/** Lateness by percentile, with a line for each round of each system. Both axes are logarithmic. */
export function plotLateness(title, bySystem) {
  const { width, height, left, right, top, bottom } = FRAME
  const worstMs = Math.max(10, ...[...bySystem.values()].flat().map((sorted) => sorted.at(-1)))
  const decades = Math.ceil(Math.log10(worstMs))
  const x = (nines) => (left + ((right - left) * nines) / (NINES.length - 1)).toFixed(1)
  const y = (ms) => (bottom - ((bottom - top) * Math.log10(Math.max(ms, 1))) / decades).toFixed(1)
  const text = (x, y, words, attributes = '') => `<text x="${x}" y="${y}" ${attributes}>${words}</text>`

  const grid = [
    ...NINES.map(
      (name, nines) =>
        `<path d="M${x(nines)} ${top}V${bottom}" stroke="#ddd"/>` +
        text(x(nines), bottom + 20, name, 'text-anchor="middle"'),
    ),
    ...Array.from({ length: decades + 1 }, (_, decade) => 10 ** decade).map(
      (ms) =>
        `<path d="M${left} ${y(ms)}H${right}" stroke="#ddd"/>` +
        text(left - 8, y(ms), ms < 1000 ? `${ms} ms` : `${ms / 1000} s`, 'text-anchor="end" dy="4"'),
    ),
  ]
  const curve = (sorted) =>
    Array.from({ length: POINTS + 1 }, (_, point) => (point * (NINES.length - 1)) / POINTS)
      .map((nines) => `${x(nines)},${y(percentile(sorted, 1 - 10 ** -nines))}`)
      .join(' ')
  const lines = [...bySystem].flatMap(([system, rounds], index) => [
    ...rounds.map(
      (sorted) => `<polyline points="${curve(sorted)}" fill="none" stroke="${COLOURS[index]}" stroke-width="1.5"/>`,
    ),
    text(right + 15, top + 15 + 22 * index, system, `fill="${COLOURS[index]}" font-weight="bold"`),
  ])
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="13">`,
    `<rect width="${width}" height="${height}" fill="white"/>`,
    text(left, 25, `Lateness: ${title}`, 'font-size="15" font-weight="bold"'),
    text(left, height - 10, 'Each line is one run. Lower is better.', 'fill="#666"'),
    ...grid,
    ...lines,
    '</svg>\n',
  ].join('\n')
}
