import type { JSX } from 'preact'
import { EXCEPT } from '../../model/error-patterns/tokens'

/** A group's pattern, with what it leaves to other groups below it. */
export function ErrorPattern({ pattern }: { pattern: string }): JSX.Element {
  const [template, ...exceptions] = pattern.split(EXCEPT)
  return (
    <span class="error-pattern text">
      {template}
      {exceptions.length > 0 && <small class="clipped"> except: {exceptions.join(' · ')}</small>}
    </span>
  )
}
