import { Pattern } from '../../model/error-patterns/pattern'
import { Template } from '../../model/error-patterns/template'
import { EXCEPT, tokensOf } from '../../model/error-patterns/tokens'
import { LIMITS } from '../../model/limits'
import { pauses } from '../../support/event-loop'
import type { CountedShape } from './blanks'
import { type Cluster, mineClusters } from './miner'
import { namesCause } from './variation'

/**
 * The patterns of the largest groups among some shapes, whatever their order. No error can fit two of them, or one of
 * them and one of the `earlier` patterns.
 */
export async function choosePatterns(shapes: readonly CountedShape[], earlier: readonly Pattern[]): Promise<Pattern[]> {
  const sorted = shapes.toSorted((left, right) => compareTexts(left.shape, right.shape))
  let clusters = await withoutCovered((await mineClusters(sorted)).sort(bySize))
  for (;;) {
    const kept = clusters.sort(bySize).slice(0, LIMITS.failureGroups).sort(narrowestFirst)
    const texts = await disjointTexts(kept, earlier)
    const tooLong = kept.filter((_, index) => Buffer.byteLength(texts[index]!) > LIMITS.patternBytes)
    // A filter must fit in a URL. A template with too many exceptions gives way to its shapes, which overlap less.
    const broad = tooLong.filter(({ shapes }) => shapes.length > 1)
    if (broad.length === 0) return texts.filter((_, index) => !tooLong.includes(kept[index]!)).map(patternOf)
    clusters = clusters.flatMap((cluster) => (broad.includes(cluster) ? cluster.shapes.map(clusterOfOne) : cluster))
  }
}

/** Merges each small cluster into a larger one that covers it, as `order 404 is unpaid` into `order … is unpaid`. */
async function withoutCovered(largestFirst: Cluster[]): Promise<Cluster[]> {
  const pause = pauses()
  const kept: Cluster[] = []
  const broad: Cluster[] = []
  for (const cluster of largestFirst) {
    await pause()
    const larger = cluster.standsOut ? undefined : broad.find((other) => covers(other, cluster))
    if (larger) {
      larger.count += cluster.count
      larger.shapes.push(...cluster.shapes)
      continue
    }
    kept.push(cluster)
    if (cluster.template.hasBlanks && broad.length < LIMITS.failureGroups) broad.push(cluster)
  }
  return kept
}

function covers({ template }: Cluster, narrow: Cluster): boolean {
  const causeCount = ({ text }: Template): number => tokensOf(text).filter(namesCause).length
  return narrow.shapes.every(({ shape }) => template.fits(shape)) && causeCount(narrow.template) <= causeCount(template)
}

/** An error belongs to the first template that it fits, so each pattern leaves out those before it that it overlaps. */
async function disjointTexts(clusters: readonly Cluster[], earlier: readonly Pattern[]): Promise<string[]> {
  const pause = pauses()
  const texts: string[] = []
  const before = earlier.map(({ template }) => template)
  for (const { template } of clusters) {
    await pause()
    const exceptions = before.filter((other) => other.overlaps(template))
    before.push(template)
    texts.push([template, ...exceptions].map(({ text }) => text).join(EXCEPT))
  }
  return texts
}

function patternOf(text: string): Pattern {
  return new Pattern(text)
}

function clusterOfOne(one: CountedShape): Cluster {
  return { template: new Template(one.shape), shapes: [one], count: one.count, standsOut: false }
}

function bySize(left: Cluster, right: Cluster): number {
  return right.count - left.count || narrowestFirst(right, left)
}

function narrowestFirst({ template: left }: Cluster, { template: right }: Cluster): number {
  return (
    right.fixedLength - left.fixedLength || left.text.length - right.text.length || compareTexts(left.text, right.text)
  )
}

/** Unlike `localeCompare`, it is the same on every machine. */
export function compareTexts(left: string, right: string): number {
  return left < right ? -1 : Number(left > right)
}
