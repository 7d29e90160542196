// Groups failed runs that are spread over shards. One pass tallies their shapes, and patterns are mined from those. If
// the shapes were too many, that tally was a sample, and a second pass counts every run by the patterns that it gave.

import { Pattern } from '../../model/error-patterns/pattern'
import { shapeOf } from '../../model/error-patterns/shape'
import { LIMITS } from '../../model/limits'
import type { FailureGroupView } from '../../model/overview'
import { pauses } from '../../support/event-loop'
import { groupBy } from '../../support/group-by'
import { choosePatterns, compareTexts } from './choose-patterns'
import { rankOf, Tally, type TallyEntry, type TallyParts, TOP_RANK } from './tally'

export interface TypePattern {
  type: string
  pattern: string
}

/** What a pass tallies: the runs' shapes, or the runs by the first of some patterns that they fit, if any. */
export type Pass = 'shapes' | TypePattern[]

export interface Failure {
  type: string
  runKey: string
  error: string
  failedAt: number
}

/** One shard's part of a pass. */
export class PassTally {
  private readonly tally = new Tally()
  private readonly patterns: Map<string, Pattern[]> | null

  constructor(pass: Pass) {
    this.patterns = pass === 'shapes' ? null : patternsByType(pass)
  }

  add({ type, runKey, error, failedAt }: Failure): void {
    const { tally, patterns } = this
    if (!patterns) {
      // Ranking by run makes a sample that has every common error.
      const rank = rankOf(runKey)
      if (rank >= tally.floor) tally.count(type, shapeOf(error), rank, failedAt)
      return
    }
    const shape = shapeOf(error)
    const pattern = patterns.get(type)?.find((pattern) => pattern.fits(shape))
    // Ranking by shape keeps all of a shape's runs or none, so that its count is exact.
    tally.count(type, pattern?.text ?? shape, pattern ? TOP_RANK : rankOf(shape), failedAt)
  }

  parts(): TallyParts {
    return this.tally.parts()
  }
}

/** The largest groups, largest first. `runPass` resolves to each shard's tally. */
export async function groupFailures(runPass: (pass: Pass) => Promise<TallyParts[]>): Promise<FailureGroupView[]> {
  const shapes = merged(await runPass('shapes'))
  const groups = await groupsOf(shapes)
  if (shapes.floor === 0) return groups
  return groupsOf(merged(await runPass(groups.map(({ type, pattern }) => ({ type, pattern })))))
}

function merged(parts: readonly TallyParts[]): Tally {
  const tally = new Tally()
  for (const part of parts) tally.merge(part)
  return tally
}

async function groupsOf(tally: Tally): Promise<FailureGroupView[]> {
  const pause = pauses()
  const groups: FailureGroupView[] = []
  for (const entries of groupBy(tally.parts().entries, ({ type }) => type).values()) {
    const settled = entries.filter(isOfPattern).sort((left, right) => compareTexts(left.text, right.text))
    const loose = entries.filter((entry) => !isOfPattern(entry))
    const patterns = await choosePatterns(
      loose.map((entry) => ({ shape: entry.text, count: tally.countOf(entry) })),
      settled.map(({ text }) => new Pattern(text)),
    )
    // Counting by the filter itself is what makes a group's count and its filter agree.
    const patternOf = new Map<TallyEntry, Pattern | undefined>()
    for (const entry of loose) {
      await pause()
      patternOf.set(
        entry,
        patterns.find((pattern) => pattern.fits(entry.text)),
      )
    }
    const byPattern = groupBy(loose, (entry) => patternOf.get(entry))
    for (const [pattern, own] of byPattern) if (pattern) groups.push(viewOf(pattern.text, own, tally))
    for (const entry of settled) groups.push(viewOf(entry.text, [entry], tally))
  }
  return largestGroups(groups)
}

function isOfPattern({ counts }: TallyEntry): boolean {
  return TOP_RANK in counts
}

function viewOf(pattern: string, entries: readonly TallyEntry[], tally: Tally): FailureGroupView {
  return {
    type: entries[0]!.type,
    pattern,
    count: entries.reduce((sum, entry) => sum + tally.countOf(entry), 0),
    first_failed_at: new Date(Math.min(...entries.map(({ firstFailedAt }) => firstFailedAt))).toISOString(),
    last_failed_at: new Date(Math.max(...entries.map(({ lastFailedAt }) => lastFailedAt))).toISOString(),
  }
}

export function largestGroups(groups: readonly FailureGroupView[]): FailureGroupView[] {
  const nameOf = ({ type, pattern }: FailureGroupView): string => `${type} ${pattern}`
  return groups
    .toSorted((left, right) => right.count - left.count || compareTexts(nameOf(left), nameOf(right)))
    .slice(0, LIMITS.failureGroups)
}

function patternsByType(patterns: readonly TypePattern[]): Map<string, Pattern[]> {
  const byType = groupBy(patterns, ({ type }) => type)
  return new Map(Array.from(byType, ([type, own]) => [type, own.map(({ pattern }) => new Pattern(pattern))]))
}
