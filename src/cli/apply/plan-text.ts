import type { Change, Plan } from '../../client/apply/plan'
import { cut } from '../job-text'
import { printable, styled } from '../output'

const MARKS = {
  create: { mark: '+', style: 'green', past: 'added', verb: 'add' },
  update: { mark: '~', style: 'yellow', past: 'changed', verb: 'change' },
  cancel: { mark: '-', style: 'red', past: 'cancelled', verb: 'cancel' },
} as const
const VALUE_LENGTH_MAX = 200

export function planText({ changes }: Plan): string {
  if (changes.length === 0) return 'No changes. The namespace matches the file.'
  const counts = countsOf(changes).map(({ count, verb }) => `${count} to ${verb}`)
  return `${changes.map(changeText).join('\n')}\n\nPlan: ${counts.join(', ')}.`
}

export function appliedText({ changes }: Plan): string {
  return `Applied: ${countsOf(changes)
    .map(({ count, past }) => `${count} ${past}`)
    .join(', ')}.`
}

function countsOf(changes: readonly Change[]): { count: string; past: string; verb: string }[] {
  return Object.entries(MARKS).map(([action, words]) => ({
    ...words,
    count: changes.filter((change) => change.action === action).length.toLocaleString('en-US'),
  }))
}

function changeText({ action, kind, name, fields }: Change): string {
  const { mark, style } = MARKS[action]
  const width = Math.max(...fields.map(({ field }) => field.length))
  const short = (json: string): string => printable(cut(json, VALUE_LENGTH_MAX))
  const lines = fields.map(
    ({ field, from, to }) => `      ${field.padEnd(width)} = ${from === null ? '' : `${short(from)} -> `}${short(to)}`,
  )
  return [`  ${styled(style, mark)} ${kind} ${printable(name)}`, ...lines].join('\n')
}
