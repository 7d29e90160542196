import { readFileSync } from 'node:fs'
import { join } from 'node:path'

// A fact is one thing that a program can depend on: a subject, the name of one of its parts, and something that is true
// of that part. Facts are worded so that a compatible change only adds some, and any other change takes one away.
//
// The record has a paragraph for each set of subjects with the same facts. They are indented, as `name:value|value`.

export const RECORD = join(__dirname, '../surface.txt')
const WIDTH = 120

export const fact = (subject, name, value = '') => `${subject} -> ${name}:${String(value).replaceAll(/[\s|]/g, '_')}`

export function readRecord(text = readFileSync(RECORD, 'utf8')) {
  return Array.from(text.matchAll(/((?:^\S.*\n)+)((?:^ .*\n)+)/gm)).flatMap(([, subjects, parts]) =>
    subjects
      .trim()
      .split(/,\s/)
      .flatMap((subject) =>
        Array.from(parts.matchAll(/([^\s:]+):?(\S*)/g)).flatMap(([, name, values]) =>
          values.split('|').map((value) => fact(subject, name, value)),
        ),
      ),
  )
}

export function formatRecord(facts) {
  const split = [...new Set(facts)].sort().map((fact) => /^(.*?) -> (.*?):(.*)$/.exec(fact).slice(1))
  const subjects = groups(split).map(([subject, rest]) => {
    const parts = groups(rest).map(([name, values]) => `${name}:${values.join('|')}`.replace(/:$/, ''))
    return [wrap(parts, ' ', '  '), subject]
  })
  return groups(subjects)
    .map(([parts, alike]) => `${wrap(alike.flat(), ', ', '')}\n${parts}\n`)
    .join('')
}

/** Groups rows by their first item. */
function groups(rows) {
  const byFirst = new Map()
  for (const [first, ...rest] of rows) byFirst.set(first, [...(byFirst.get(first) ?? []), rest])
  return [...byFirst]
}

function wrap([first, ...words], separator, indent) {
  const lines = [indent + first]
  for (const word of words) {
    const line = lines.pop() + separator
    lines.push(...((line + word).length < WIDTH ? [line + word] : [line.trimEnd(), indent + word]))
  }
  return lines.join('\n')
}
