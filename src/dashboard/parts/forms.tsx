import type { ComponentChildren, JSX } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { type Failure, right } from '../state/api'
import type { Query } from '../state/location'
import { Signal } from '../state/signal'

const TOAST_MS = 6000
const toast = new Signal<{ text: string; isBad: boolean } | null>(null)

export function announce(text: string, isBad = false): void {
  const shown = { text, isBad }
  toast.set(shown)
  setTimeout(() => toast.value === shown && toast.set(null), TOAST_MS)
}

export function Toast(): JSX.Element {
  const shown = toast.use()
  return (
    <div class="toast" role="status">
      {shown && <p class={`notice ${shown.isBad ? 'bad' : 'good'}`}>{shown.text}</p>}
    </div>
  )
}

/** Leaves out fields that are empty. */
export function valuesOf(form: HTMLFormElement): Query {
  return Object.fromEntries([...new FormData(form)].filter(([, value]) => (value as string).trim() !== '')) as Query
}

/** Other text is sent as it is, for the server to refuse in its own words. */
export function wholeNumberOr(text: string | undefined): number | string | undefined {
  return text !== undefined && /^\s*\d+\s*$/.test(text) ? Number(text) : text
}

interface FormProps {
  submit: string
  isDangerous?: boolean
  onSubmit: (values: Query) => Promise<unknown>
  onCancel?: () => void
  children?: ComponentChildren
}

/** It is sent once at a time, and a refusal keeps what was typed and goes to the field at fault. */
export function Form({ submit, isDangerous, onSubmit, onCancel, children }: FormProps): JSX.Element {
  const [state, setState] = useState<Failure | 'idle' | 'sending'>('idle')
  const send = (form: HTMLFormElement): void => {
    if (state === 'sending') return
    setState('sending')
    onSubmit(valuesOf(form)).then(
      () => setState('idle'),
      (failure: Failure) => {
        setState(failure)
        ;(form.elements.namedItem(failure.field ?? '') as HTMLElement | null)?.focus()
      },
    )
  }
  return (
    <form
      class="form"
      onInput={() => typeof state === 'object' && setState('idle')}
      onSubmit={(event) => (event.preventDefault(), send(event.currentTarget))}
    >
      {children}
      {typeof state === 'object' && (
        <p class="notice bad" role="alert">
          {state.message}
        </p>
      )}
      <div class="actions">
        {onCancel && (
          <button type="button" onClick={onCancel}>
            Close
          </button>
        )}
        <button class={isDangerous ? 'danger' : 'primary'} aria-busy={state === 'sending'}>
          {submit}
        </button>
      </div>
    </form>
  )
}

interface FieldProps {
  label: string
  name: string
  hint?: string
  initial?: string | number | null
  placeholder?: string
  isRequired?: boolean
  kind?: 'text' | 'password' | 'lines'
}

export function Field({ label, name, hint, initial, placeholder, isRequired, kind = 'text' }: FieldProps): JSX.Element {
  // Fixed when it is first drawn, so that a refresh cannot change what is being typed.
  const [defaultValue] = useState(String(initial ?? ''))
  const shared = {
    name,
    placeholder,
    defaultValue,
    required: isRequired,
    spellcheck: false,
    autocomplete: 'off',
    autocapitalize: 'off',
  } as const
  return (
    <label class="field">
      <span>{label}</span>
      {kind === 'lines' ? (
        <textarea rows={5} {...shared} />
      ) : kind === 'password' ? (
        <input type="password" {...shared} />
      ) : (
        <input {...shared} />
      )}
      {hint && <small>{hint}</small>}
    </label>
  )
}

function ChangeButton({ label, onClick }: { label: string; onClick: () => void }): JSX.Element {
  const mayWrite = right.use() === 'write'
  return (
    <button
      type="button"
      disabled={!mayWrite}
      title={mayWrite ? undefined : 'Your token may only read'}
      onClick={onClick}
    >
      {label}
    </button>
  )
}

/** For what is easily undone. `perform` resolves to what to say. */
export function Action({ label, perform }: { label: string; perform: () => Promise<string> }): JSX.Element {
  const isSending = useRef(false)
  const run = (): void => {
    if (isSending.current) return
    isSending.current = true
    void perform()
      .then(announce, (failure: Failure) => announce(failure.message, true))
      .finally(() => (isSending.current = false))
  }
  return <ChangeButton label={label} onClick={run} />
}

interface AskProps extends Pick<FormProps, 'submit' | 'isDangerous' | 'children'> {
  label: string
  title: string
  perform: (values: Query) => Promise<string>
}

/** A button that asks before it acts. */
export function Ask({ label, title, perform, ...form }: AskProps): JSX.Element {
  const [isOpen, setOpen] = useState(false)
  const dialog = useRef<HTMLDialogElement>(null)
  const close = (): void => dialog.current?.close()
  useLayoutEffect(() => dialog.current?.showModal(), [isOpen])
  return (
    <>
      <ChangeButton label={label} onClick={() => setOpen(true)} />
      {isOpen && (
        <dialog ref={dialog} aria-label={title} onClose={() => setOpen(false)}>
          <h2>{title}</h2>
          <Form {...form} onCancel={close} onSubmit={(values) => perform(values).then(announce).then(close)} />
        </dialog>
      )}
    </>
  )
}
