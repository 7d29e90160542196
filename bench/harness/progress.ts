const INTERVAL_MS = 10_000

export const count = (number) => Math.round(number).toLocaleString('en-US')

let saidAt = 0

export function progress(text) {
  saidAt = Date.now()
  console.error(`${process.uptime().toFixed(0).padStart(5)} s  ${text}`)
}

/** Call it as often as you like: it speaks only after a silence. */
export function progressOf(what, done, total) {
  if (Date.now() - saidAt > INTERVAL_MS) progress(`  ${what}: ${count(done)} of ${count(total)}`)
}
