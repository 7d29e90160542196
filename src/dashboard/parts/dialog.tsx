import type { ComponentChildren, JSX } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Failure } from '../state/api'
import type { Query } from '../state/location'
import { Signal } from '../state/signal'
import { Form } from './forms'
import { announce, announceFailure } from './toast'

export interface Question {
  /** A function makes the title follow what the form has in its fields. */
  title: string | ((values: Query) => string)
  submit: string
  isDangerous?: boolean
  children?: ComponentChildren
  /** Resolves to what to say. */
  perform: (values: Query) => Promise<string>
}

/** The page holds the open question, since the button that asked it can leave with its row at any refresh. */
const asked = new Signal<(Question & { serial: number }) | null>(null)
let askedCount = 0
// A question belongs to the page that it was asked on.
addEventListener('hashchange', () => asked.set(null))

export function ask(question: Question): void {
  // One that was slow to prepare must not replace one that is being read.
  if (!asked.value) asked.set({ ...question, serial: ++askedCount })
}

export function OpenDialog(): JSX.Element | null {
  const question = asked.use()
  useLayoutEffect(() => () => asked.set(null), [])
  return question && <Dialog key={question.serial} {...question} />
}

function Dialog({ title, perform, serial, ...form }: Question & { serial: number }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null)
  const [typed, setTyped] = useState<Query>({})
  const heading = typeof title === 'string' ? title : title(typed)
  const forget = (): void => void (asked.value?.serial === serial && asked.set(null))
  const close = (): void => (dialog.current?.close(), forget())
  useLayoutEffect(() => dialog.current?.showModal(), [])
  /** Tells of the last try if its answer was lost, so that closing the dialog does not bury the doubt. */
  const announceDoubt = useRef<(() => void) | null>(null)
  useLayoutEffect(() => () => announceDoubt.current?.(), [])
  const submit = async (values: Query): Promise<void> => {
    announceDoubt.current = null
    try {
      announce(await perform(values))
      close()
    } catch (error) {
      const failure = error as Failure
      const tell = (): void => announceFailure(heading, failure, () => perform(values))
      if (!dialog.current?.open) tell()
      else if (failure.isOutcomeUnknown) announceDoubt.current = tell
      throw failure
    }
  }
  return (
    <dialog ref={dialog} aria-label={heading} onClose={forget} onKeyDown={ignoreHeldEnter}>
      <h2>{heading}</h2>
      <Form {...form} onTyped={setTyped} onCancel={close} onSubmit={submit} />
    </dialog>
  )
}

/** The press that opened the dialog repeats for as long as the key is down, and would answer it unread. */
function ignoreHeldEnter(event: KeyboardEvent): void {
  if (event.key === 'Enter' && event.repeat) event.preventDefault()
}
