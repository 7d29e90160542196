// Reads the file of `duewheel apply`. JSON is YAML too, so one parser reads both.
import { distance } from 'fastest-levenshtein'
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit, type YAMLMap } from 'yaml'
import { type Entry, InvalidEntries, type StateDocument } from '../../client/apply/desired-state'
import { suggest } from '../../model/field-readers'
import type { Rejection } from '../../model/rejection'
import { quote } from '../../support/invalid-value'
import { messageOf } from '../../support/logger'
import { asText, documentOfEntry, isPlainObject, WrittenNumber } from './yaml-values'

const SECTIONS = ['prefix', 'types', 'calendars', 'jobs']
/** One anchor may well be used by every job. The size of what aliases expand to is limited as it is written out. */
const ALIASES_MAX = 1_000_000
const QUOTING_ADVICE = 'put the value in quotes, since YAML gives a meaning to its first character'

/** The parser's own messages name its rules. By the line that it stopped at, these name the mistake. */
const LIKELY_CAUSES: [line: RegExp, cause: string][] = [
  [/\b(cron: +[*@]|(job_id|id|prefix|parent): +\{)/, QUOTING_ADVICE],
  [/^\s*```/, 'remove the Markdown fence'],
  [/^\s*\/\//, 'a comment begins with #, and not with //'],
  [/\u00a0/, 'it has a non-breaking space: replace that with a plain one'],
  [/^[^'"{]*: [^'"{]*: /, 'put the value in quotes, since it has ": " in it'],
]

/** Throws a Rejection that names the line if the file as a whole is malformed. */
export function readYamlState(text: string): StateDocument {
  const lines = new LineCounter()
  const document = parseDocument(text, {
    schema: 'core',
    merge: true,
    lineCounter: lines,
    prettyErrors: false,
    logLevel: 'error',
  })
  const lineAt = (offset: number): string => `line ${lines.linePos(offset).line}`
  const lineOf = (node: unknown): string => lineAt((isNode(node) && node.range?.[0]) || 0)
  refuseSyntaxErrors(document, text, lineAt)
  const root = document.contents
  if (!isMap(root)) throw refusal(lineOf(root), `expected a map with ${SECTIONS.join(', ')}`)
  if (isJson(root)) refuseBareWords(document, lineOf)
  const values = valuesOf(document)
  for (const { key, value } of root.items) {
    const name = String(key)
    if (SECTIONS.includes(name) || name.startsWith('x-')) continue
    if (hasAnchor(value) && !SECTIONS.some((section) => distance(name.toLowerCase(), section) <= 1)) continue
    throw refusal(lineOf(key), `unknown section ${quote(name)}: ${suggest(name, SECTIONS)}`)
  }
  const entryOf = (value: unknown, node: unknown, start: unknown = node): Entry => ({
    placeOf: (field) => lineOf((field && pairOf(node, field)?.key) ?? start),
    read: () => documentOfEntry(value ?? {}),
  })
  const namedEntries = (section: string): [string, Entry][] => {
    const [entries, pair] = [values[section] ?? {}, pairOf(root, section)]
    if (!isPlainObject(entries)) throw refusal(lineOf(pair?.key), `${section} must be a map from names to settings`)
    return Object.entries(entries).map(([name, value]) => {
      const own = pairOf(pair?.value, name)
      return [name, entryOf(value, own?.value, own?.key ?? pair?.key)]
    })
  }
  const [jobs, jobsNode] = [values.jobs ?? [], pairOf(root, 'jobs')?.value]
  if (!Array.isArray(jobs)) throw refusal(lineOf(jobsNode), 'jobs must be a list, with "- " before each job')
  const prefix = asText(values.prefix ?? null)
  if (prefix !== null && typeof prefix !== 'string') {
    throw refusal(lineOf(pairOf(root, 'prefix')?.key), `prefix: ${QUOTING_ADVICE}`)
  }
  return {
    prefix,
    types: namedEntries('types'),
    calendars: namedEntries('calendars'),
    jobs: jobs.flatMap((job, index) =>
      job === null ? [] : entryOf(job, isSeq(jobsNode) ? jobsNode.items[index] : jobsNode),
    ),
  }
}

function refusal(place: string, cause: string): Rejection {
  return new InvalidEntries([`${place}: ${cause}`])
}

function refuseSyntaxErrors(document: Document, text: string, lineAt: (offset: number) => string): void {
  const refuseAt = (offset: number, cause: string): never => {
    const line = text.slice(text.lastIndexOf('\n', offset - 1) + 1).split('\n', 1)[0]!
    throw refusal(lineAt(offset), LIKELY_CAUSES.find(([pattern]) => pattern.test(line))?.[1] ?? cause)
  }
  const error = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED')
  if (error) {
    refuseAt(
      error.pos[0],
      error.code === 'MULTIPLE_DOCS' ? 'a second document begins here: put all in one' : error.message,
    )
  }
  const anchors = new Set<string>()
  visit(document, {
    Alias(_, { source, range }) {
      if (!anchors.has(source)) refuseAt(range![0], `no anchor &${source} comes before this alias`)
    },
    // This takes the place of `Value` for a map.
    Map(_, { flow, items, anchor }) {
      if (anchor) anchors.add(anchor)
      const bare = flow && items.find(({ value }) => value === null)?.key
      if (isScalar(bare)) {
        refuseAt(
          bare.range![0],
          `inside { }, a comma ends a value: put the value before ${quote(bare.source)} in quotes`,
        )
      }
    },
    Value(_, { anchor }) {
      if (anchor) anchors.add(anchor)
    },
  })
}

/** YAML that people write has no braces around the whole file, or no quotes around its keys. */
function isJson({ flow, items: [first] }: YAMLMap): boolean {
  return flow === true && isScalar(first?.key) && first.key.type !== 'PLAIN'
}

/** Python writes `NaN` and `Infinity` into JSON. YAML would take such a word for text. */
function refuseBareWords(document: Document, lineOf: (node: unknown) => string): void {
  visit(document, {
    Scalar(place, node) {
      if (place === 'key' || node.type !== 'PLAIN' || typeof node.value !== 'string') return
      throw refusal(
        lineOf(node),
        `${quote(node.value)} is not a JSON value: write a number or null, or put it in quotes`,
      )
    },
  })
}

function valuesOf(document: Document): Record<string, unknown> {
  visit(document, {
    Scalar(place, node) {
      if (typeof node.value !== 'number') return
      node.value = place === 'key' ? node.source : new WrittenNumber(node.source!, node.value)
    },
  })
  try {
    return document.toJS({ maxAliasCount: ALIASES_MAX }) as Record<string, unknown>
  } catch (error) {
    throw new InvalidEntries([`an alias cannot be used: ${messageOf(error)}`])
  }
}

/** A section of any name may hold what jobs share, such as `defaults: &defaults`. */
function hasAnchor(node: unknown): boolean {
  return (
    isNode(node) && (node.anchor !== undefined || (isMap(node) && node.items.some(({ value }) => hasAnchor(value))))
  )
}

function pairOf(node: unknown, name: string): { key: unknown; value: unknown } | undefined {
  return isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === name) : undefined
}
