import { useLayoutEffect, useState } from 'preact/hooks'

/** A value that the whole page shares. */
export class Signal<Value> {
  private readonly listeners = new Set<(value: Value) => void>()

  constructor(public value: Value) {}

  set(value: Value): void {
    this.value = value
    for (const listener of this.listeners) listener(value)
  }

  /** A hook: the component is drawn again when the value changes. */
  use(): Value {
    const [, redraw] = useState(this.value)
    useLayoutEffect(() => {
      this.listeners.add(redraw)
      return () => void this.listeners.delete(redraw)
    }, [])
    return this.value
  }
}
