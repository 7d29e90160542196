import { Signal } from './signal'

/** A choice that this browser remembers. The first is the default. */
class Preference<Choice extends string> extends Signal<Choice> {
  constructor(
    private readonly name: string,
    readonly choices: readonly Choice[],
  ) {
    super(choices.find((choice) => choice === localStorage.getItem(`duewheel.${name}`)) ?? choices[0]!)
  }

  next(): void {
    this.set(this.choices[(this.choices.indexOf(this.value) + 1) % this.choices.length]!)
    localStorage.setItem(`duewheel.${this.name}`, this.value)
  }
}

export const zone = new Preference('zone', ['local', 'UTC'] as const)
export const theme = new Preference('theme', ['auto', 'light', 'dark'] as const)
