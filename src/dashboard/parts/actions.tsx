import type { ComponentChildren, JSX } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { type Failure, right } from '../state/api'
import type { Query } from '../state/location'
import { Form } from './forms'
import { announce, announceRefusal } from './toast'

/** Pause turns into Resume under the pointer. A second click or key press within this time was meant for the first. */
const SETTLE_MS = 700

function ChangeButton({
  label,
  isBusy,
  onClick,
}: {
  label: string
  isBusy?: boolean
  onClick: () => void
}): JSX.Element {
  const mayWrite = right.use() === 'write'
  return (
    <button
      type="button"
      disabled={!mayWrite}
      aria-disabled={isBusy}
      title={mayWrite ? undefined : 'Your token may only read'}
      onClick={({ detail: clickCount }) => clickCount < 2 && !isBusy && onClick()}
    >
      {label}
    </button>
  )
}

/** For what is easily undone. `perform` resolves to what to say. */
export function Action({ label, perform }: { label: string; perform: () => Promise<string> }): JSX.Element {
  const [isBusy, setBusy] = useState(false)
  const run = (): void => {
    setBusy(true)
    void perform()
      .then(announce, ({ message }: Failure) => announceRefusal(`${label}: ${message}`))
      .finally(() => setTimeout(() => setBusy(false), SETTLE_MS))
  }
  return <ChangeButton label={label} isBusy={isBusy} onClick={run} />
}

interface Question {
  title: string
  submit: string
  isDangerous?: boolean
  children?: ComponentChildren
  /** Resolves to what to say. */
  perform: (values: Query) => Promise<string>
}

/** A button that asks before it acts. The question stays as it was asked, so what is confirmed is what was shown. */
export function Ask({ label, ...question }: Question & { label: string }): JSX.Element {
  return <AskWithFreshData label={label} prepare={() => Promise.resolve(question)} />
}

/** As `Ask`, for a question that needs a fresh answer from the servers first, such as a count. */
export function AskWithFreshData({ label, prepare }: { label: string; prepare: () => Promise<Question> }): JSX.Element {
  const [question, setQuestion] = useState<Question | 'preparing' | null>(null)
  const open = (): void => {
    setQuestion('preparing')
    prepare().then(setQuestion, ({ message }: Failure) => {
      setQuestion(null)
      announceRefusal(`${label}: ${message}`)
    })
  }
  return (
    <>
      <ChangeButton label={label} isBusy={question === 'preparing'} onClick={open} />
      {question && question !== 'preparing' && <Dialog {...question} onClose={() => setQuestion(null)} />}
    </>
  )
}

function Dialog({ title, perform, onClose, ...form }: Question & { onClose: () => void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null)
  const close = (): void => dialog.current?.close()
  useLayoutEffect(() => dialog.current?.showModal(), [])
  const submit = async (values: Query): Promise<void> => {
    try {
      announce(await perform(values))
      close()
    } catch (failure) {
      if (!dialog.current?.open) announceRefusal(`${title} ${(failure as Failure).message}`)
      throw failure
    }
  }
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      <Form {...form} onCancel={close} onSubmit={submit} />
    </dialog>
  )
}
