import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import { type Need, useDenial } from '../state/access'
import type { Failure } from '../state/api'
import { place } from '../state/location'
import { ask, type Question } from './dialog'
import { announce, announceFailure } from './toast'

/** Pause turns into Resume under the pointer. A second click or key press within this time was meant for the first. */
const SETTLE_MS = 700

/** The button is disabled, and says why, for a caller who lacks the role for the type. */
interface ButtonProps {
  label: string
  role?: 'schedule' | 'operate'
  type?: Need['type']
}

function ChangeButton({
  label,
  role = 'operate',
  type,
  isBusy,
  onClick,
}: ButtonProps & { isBusy: boolean; onClick: () => void }): JSX.Element {
  const denial = useDenial({ role, type })
  return (
    <button
      type="button"
      disabled={denial !== null}
      aria-disabled={isBusy}
      title={denial ?? undefined}
      onKeyDown={(event) => event.key === 'Enter' && event.repeat && event.preventDefault()}
      onClick={({ detail: clickCount }) => clickCount < 2 && !isBusy && onClick()}
    >
      {label}
    </button>
  )
}

/** For what is easily undone. `perform` resolves to what to say. */
export function Action({ perform, ...button }: ButtonProps & { perform: () => Promise<string> }): JSX.Element {
  const [isBusy, setBusy] = useState(false)
  const run = (): void => {
    setBusy(true)
    void perform()
      .then(announce, (failure: Failure) => announceFailure(`${button.label}:`, failure, perform))
      .finally(() => setTimeout(() => setBusy(false), SETTLE_MS))
  }
  return <ChangeButton {...button} isBusy={isBusy} onClick={run} />
}

/** A button that asks before it acts. The question stays as it was asked, so what is confirmed is what was shown. */
export function Ask({ label, role, type, ...question }: ButtonProps & Question): JSX.Element {
  return <AskWithFreshData label={label} role={role} type={type} prepare={() => Promise.resolve(question)} />
}

/** As `Ask`, for a question that needs a fresh answer from the servers first, such as a count. */
export function AskWithFreshData({
  prepare,
  ...button
}: ButtonProps & { prepare: () => Promise<Question> }): JSX.Element {
  const [isBusy, setBusy] = useState(false)
  const open = (): void => {
    const askedAt = place.value
    setBusy(true)
    void prepare()
      .then(
        (question) => place.value === askedAt && ask(question),
        (failure: Failure) => announceFailure(`${button.label}:`, failure),
      )
      .finally(() => setBusy(false))
  }
  return <ChangeButton {...button} isBusy={isBusy} onClick={open} />
}
