import { type ComponentChildren, createContext, type JSX } from 'preact'
import { useContext, useId, useLayoutEffect, useRef, useState } from 'preact/hooks'
import { formatWithOffset } from '../../model/time/time'
import { sameWallTime } from '../../model/zone-change'
import { Failure } from '../state/api'
import { explainError, type NamedField } from '../state/field-errors'
import type { Query } from '../state/location'
import { zone } from '../state/preferences'
import { withOffset } from '../state/typed-time'
import { zoneName } from './format'

/** A form's values until it has been drawn once. One whose fields are all empty has another empty object. */
export const NOT_YET_READ: Query = {}

/** What the form around a component has in its fields just now. */
export const TypedValues = createContext(NOT_YET_READ)

interface FormTools {
  /** For a field whose value can change with no input of its own. */
  readFields: () => void
  /** Puts the form's labels in place of the API's names. */
  explain: (error: { message: string; field?: string }) => string
}

/** The form around a component, if there is one. */
export const SurroundingForm = createContext<FormTools>({ readFields() {}, explain: ({ message }) => message })

/** Trims each field, and leaves out those that are empty. */
export function valuesOf(form: HTMLFormElement): Query {
  const values = Array.from(new FormData(form), ([name, value]) => [name, (value as string).trim()])
  return Object.fromEntries(values.filter(([, value]) => value !== '')) as Query
}

/** Only what the user has changed, so that a colleague's change to another field stays. An emptied field becomes null. */
export function changesOf(before: Record<string, unknown>, after: Record<string, unknown>): Record<string, unknown> {
  const changed = Object.keys(before).filter(
    (name) => JSON.stringify(before[name] ?? null) !== JSON.stringify(after[name] ?? null),
  )
  if (changed.length === 0) throw new Failure('invalid_field', 'Nothing has been changed.')
  return Object.fromEntries(changed.map((name) => [name, after[name] ?? null]))
}

/** Other text is sent as it is, for the server to refuse in its own words. */
export function wholeNumberOr(text: string | undefined): number | string | undefined {
  return text !== undefined && /^\s*\d+\s*$/.test(text) ? Number(text) : text
}

/** A payload is sent as it was typed, so it must be one whole JSON value. */
export function refuseBrokenPayload(payload: string | undefined): void {
  try {
    JSON.parse(payload ?? 'null')
  } catch (error) {
    throw new Failure('invalid_field', `payload: is not JSON (${(error as Error).message})`, 'payload')
  }
}

function labelledFieldsOf(form: HTMLFormElement): (NamedField & { element: HTMLInputElement })[] {
  return Array.from(form.querySelectorAll<HTMLInputElement>('[name]'), (element) => {
    const label = element.labels?.[0]
    // A hint is inside the label too.
    const text = (label?.querySelector('span') ?? label)?.textContent?.trim()
    return { name: element.name, label: text ?? element.name, element }
  })
}

function pointTo(field: HTMLInputElement): void {
  field.closest('details')?.setAttribute('open', '')
  field.ariaInvalid = 'true'
  field.form?.addEventListener('input', () => (field.ariaInvalid = null), { once: true })
  field.focus()
}

interface FormProps {
  submit: string
  isDangerous?: boolean
  onSubmit: (values: Query) => Promise<unknown>
  onCancel?: () => void
  onTyped?: (values: Query) => void
  children?: ComponentChildren
}

/** It is sent once at a time, and a refusal keeps what was typed and goes to the field at fault. */
export function Form({ submit, isDangerous, onSubmit, onCancel, onTyped, children }: FormProps): JSX.Element {
  const [state, setState] = useState<{ error: string } | 'idle' | 'sending'>('idle')
  const [typed, setTyped] = useState(NOT_YET_READ)
  const element = useRef<HTMLFormElement>(null)
  const [tools] = useState<FormTools>({
    readFields: () => void (element.current && setTyped(valuesOf(element.current))),
    explain: (error) => explainError(error, element.current ? labelledFieldsOf(element.current) : []).text,
  })
  useLayoutEffect(tools.readFields, [])
  useLayoutEffect(() => onTyped?.(typed), [typed])
  const onInput = (): void => {
    if (typeof state === 'object') setState('idle')
    // A choice can add fields or take them away, so they are read once it has been drawn.
    setTimeout(tools.readFields)
  }
  const send = (form: HTMLFormElement): void => {
    if (state === 'sending') return
    setState('sending')
    onSubmit(valuesOf(form)).then(
      () => setState('idle'),
      (failure: Failure) => {
        const { field, text } = explainError(failure, labelledFieldsOf(form))
        setState({ error: text })
        if (field) pointTo(field.element)
      },
    )
  }
  return (
    <form
      class="form"
      ref={element}
      onInput={onInput}
      onSubmit={(event) => (event.preventDefault(), send(event.currentTarget))}
    >
      <SurroundingForm.Provider value={tools}>
        <TypedValues.Provider value={typed}>{children}</TypedValues.Provider>
      </SurroundingForm.Provider>
      {typeof state === 'object' && (
        <p class="notice bad" role="alert">
          {state.error}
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
  hasFocus?: boolean
  kind?: 'text' | 'password' | 'lines'
}

/** To a browser a space is a value, but it would be sent as none. */
const NOT_BLANK = String.raw`.*\S.*`

function focus(element: HTMLElement | null): void {
  element?.focus()
}

export function Field({
  label,
  name,
  hint,
  initial,
  placeholder,
  isRequired,
  hasFocus,
  kind = 'text',
}: FieldProps): JSX.Element {
  // Fixed when it is first drawn, so that a refresh cannot change what is being typed.
  const [defaultValue] = useState(String(initial ?? ''))
  const shared = {
    name,
    placeholder,
    defaultValue,
    required: isRequired,
    pattern: isRequired ? NOT_BLANK : undefined,
    ref: hasFocus ? focus : undefined,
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

interface TimeFieldProps extends Pick<FieldProps, 'label' | 'name' | 'hint' | 'isRequired'> {
  initial?: string | null
  /** A name or an offset, in place of the zone that times are shown in. */
  timezone?: string
  /** If set, `initial` keeps the wall time that it has in this zone, and not its instant, when `timezone` changes. */
  wallZone?: string
}

/**
 * A time that is typed or picked, which the form gets with an offset. One that has none is in the zone that times are
 * shown in. Until it is edited, the form gets `initial` exactly, so that it does not count as a change.
 */
export function TimeField({ label, name, hint, initial, isRequired, timezone, wallZone }: TimeFieldProps): JSX.Element {
  zone.use()
  const inZone = timezone ?? zoneName()
  const { readFields } = useContext(SurroundingForm)
  const [given] = useState(initial ?? '')
  const first =
    given && wallZone && wallZone !== inZone
      ? new Date(sameWallTime(instantOf(given), wallZone, inZone)).toISOString()
      : given
  const firstText = shownTime(first, inZone)
  const [edited, setText] = useState<string | null>(null)
  const text = edited ?? firstText
  const input = useRef<HTMLInputElement>(null)
  const id = useId()
  const valueOf = (typed: string): string | null => (typed === firstText ? first : withOffset(typed.trim(), inZone))
  const value = valueOf(text)
  useLayoutEffect(() => {
    const field = input.current!
    const { form } = field
    const putValue = ({ formData }: FormDataEvent): void =>
      void (formData.has(name) && formData.set(name, valueOf(field.value) ?? field.value))
    form?.addEventListener('formdata', putValue)
    // In another zone the same text is another time, and what the form has read is out of date.
    readFields()
    return () => form?.removeEventListener('formdata', putValue)
  }, [name, inZone, first])
  useLayoutEffect(
    () => input.current!.setCustomValidity(value === null ? `The clocks in ${inZone} skip this time.` : ''),
    [value],
  )
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <div class="time-field">
        <input
          ref={input}
          id={id}
          name={name}
          value={text}
          required={isRequired}
          pattern={isRequired ? NOT_BLANK : undefined}
          placeholder="YYYY-MM-DD hh:mm"
          autocomplete="off"
          spellcheck={false}
          aria-describedby={`${id}-hint`}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
        />
        <input
          type="datetime-local"
          aria-label="Pick a date and time"
          value={pickerValueOf(text === firstText ? text : shownTime(value ?? '', inZone))}
          onClick={({ currentTarget }) => currentTarget.showPicker()}
          onInput={({ currentTarget }) => setText(currentTarget.value.replace('T', ' '))}
        />
      </div>
      <small id={`${id}-hint`}>
        In {inZone}, unless you add an offset. {hint}
      </small>
    </div>
  )
}

/** A zone's name in brackets, which a job's start may have, is more than `Date` can read. */
function instantOf(time: string): number {
  return Date.parse(time.replace(/\[.*/, ''))
}

function shownTime(time: string, timezone: string): string {
  const instant = instantOf(time)
  return Number.isNaN(instant) ? time : formatWithOffset(instant, timezone).slice(0, 19).replace('T', ' ')
}

/** A picker takes only a whole date and time, which half-typed text is not. */
function pickerValueOf(text: string): string {
  return /^\d{4}-\d\d-\d\d[ T]\d\d:\d\d/.exec(text)?.[0].replace(' ', 'T') ?? ''
}

interface ChoiceProps extends Pick<FieldProps, 'label' | 'name' | 'hint' | 'initial'> {
  /** The text for each value. */
  choices: Record<string, string>
}

export function Choice({ label, name, hint, initial, choices }: ChoiceProps): JSX.Element {
  const [value, setValue] = useState(String(initial ?? Object.keys(choices)[0]))
  return (
    <label class="field">
      <span>{label}</span>
      <select name={name} value={value} onInput={({ currentTarget }) => setValue(currentTarget.value)}>
        {Object.entries(choices).map(([choice, text]) => (
          <option value={choice}>{text}</option>
        ))}
      </select>
      {hint && <small>{hint}</small>}
    </label>
  )
}

export function Tick({ label, name }: Pick<FieldProps, 'label' | 'name'>): JSX.Element {
  return (
    <label>
      <input type="checkbox" name={name} /> {label}
    </label>
  )
}
