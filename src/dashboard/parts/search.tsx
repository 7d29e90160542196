import type { ComponentChildren, JSX } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import { go, place, type Query } from '../state/location'
import { valuesOf } from './forms'

/** `kept` has the filters that have no field here, such as a chosen group. */
export function SearchForm({ kept, children }: { kept?: Query; children: ComponentChildren }): JSX.Element {
  const search = (event: Event & { currentTarget: HTMLFormElement }): void => {
    event.preventDefault()
    go(place.value.page, { ...kept, ...valuesOf(event.currentTarget) })
  }
  return (
    <form class="filters" role="search" onSubmit={search}>
      {children}
    </form>
  )
}

/** It follows the address, and is never drawn anew for that, which would take the focus away. */
export function SearchText({
  name,
  label,
  value = '',
  isWide,
}: {
  name: string
  label: string
  value?: string
  isWide?: boolean
}): JSX.Element {
  const input = useRef<HTMLInputElement>(null)
  useLayoutEffect(() => void (input.current!.value = value), [value])
  const shared = { ref: input, name, 'aria-label': label, placeholder: label, autocapitalize: 'off' } as const
  return isWide ? <input type="search" {...shared} /> : <input {...shared} />
}

export function SearchChoice({
  name,
  value,
  any,
  choices,
}: {
  name: string
  value?: string
  any: string
  choices: readonly string[]
}): JSX.Element {
  return (
    <select
      name={name}
      aria-label={name}
      value={value ?? ''}
      onChange={({ currentTarget }) => currentTarget.form!.requestSubmit()}
    >
      <option value="">{any}</option>
      {[...new Set([...choices, ...(value ? [value] : [])])].map((choice) => (
        <option key={choice} value={choice}>
          {choice}
        </option>
      ))}
    </select>
  )
}
