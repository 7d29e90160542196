// Finds the templates of many shapes, by which of their words vary. Shapes are read from the left, as in a prefix tree.
// Where they part, and many different texts lead on to the same word, those texts are one blank.

import { Template } from '../../model/error-patterns/template'
import { tokensOf, VALUE, WORDS } from '../../model/error-patterns/tokens'
import { pauses } from '../../support/event-loop'
import { type CountedShape, fillBlank, partition, type Reading, sightingOf } from './blanks'
import { varies } from './variation'

export interface Cluster {
  template: Template
  shapes: CountedShape[]
  count: number
  standsOut: boolean
}

/** The same shapes in the same order give the same clusters. */
export async function mineClusters(shapes: readonly CountedShape[]): Promise<Cluster[]> {
  const pause = pauses()
  const clusters: Cluster[] = []
  const branches = [
    shapes.map((one): Reading => ({ ...one, tokens: tokensOf(one.shape), at: 0, fillings: [], standsOut: false })),
  ]
  for (let branch; (branch = branches.pop());) {
    await pause()
    skipCommonTokens(branch)
    const ended = branch.filter(({ tokens, at }) => at === tokens.length)
    if (ended.length > 0) clusters.push(...clustersOf(ended))
    const { filled, rest } = fillBlank(branch.filter(({ tokens, at }) => at < tokens.length))
    for (const readings of [filled, rest]) branches.push(...partition(readings, takeToken))
  }
  return clusters
}

function takeToken(reading: Reading): string | undefined {
  return reading.at < reading.tokens.length ? reading.tokens[reading.at++] : undefined
}

function skipCommonTokens(readings: Reading[]): void {
  const [first] = readings
  if (!first) return
  while (first.at < first.tokens.length && readings.every(({ tokens, at }) => tokens[at] === first.tokens[first.at])) {
    for (const reading of readings) reading.at++
  }
}

/** Shapes that were read alike to their ends. A blank that does not vary among these is filled in again. */
function clustersOf(readings: Reading[]): Cluster[] {
  const { tokens, fillings } = readings[0]!
  const texts = [...tokens]
  for (const [index, { from, to, isQuoted }] of [...fillings.entries()].reverse()) {
    const byText = partition(
      readings.map((reading) => ({ ...reading.fillings[index]!, reading })),
      ({ text }) => text,
    )
    if (byText.length === 1) continue
    if (!byText.every(([one]) => one!.kind === 'name') && !varies(byText.map(sightingOf))) {
      return byText.flatMap((alike) => clustersOf(alike.map(({ reading }) => reading)))
    }
    const areValues = byText.every(([one]) => /^(…|\w*\d\w*)$/.test(one!.text))
    texts.splice(from, to - from, isQuoted || areValues ? VALUE : WORDS)
  }
  const template = new Template(texts.join(''))
  const count = readings.reduce((sum, reading) => sum + reading.count, 0)
  return [{ template, shapes: readings, count, standsOut: readings.every(({ standsOut }) => standsOut) }]
}
