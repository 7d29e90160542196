import type { Option } from 'commander'
import { COMMAND_FIELDS, type CommandDocument } from '../model/command'
import { descriptionOf, type Field } from '../model/field-kinds'
import { joinRepeats, option, wholeNumber } from './options'

interface FieldFlag {
  option: Option
  field: string
  /** Set if the flag gives one member of an object, as `--dst-gap` does. */
  member?: string
}

/** The flags for some of a command's fields, such as `--run-at` for `run_at`. */
export class FieldFlags {
  private readonly flags: FieldFlag[]

  constructor(fieldNames: readonly string[]) {
    this.flags = fieldNames.flatMap((name): FieldFlag[] => {
      const field = COMMAND_FIELDS[name]!
      if (!field.kind.members) return [{ option: optionFor(name.replaceAll('_', '-'), field), field: name }]
      return Object.entries(field.kind.members).flatMap(([member, spec]) =>
        spec.flag ? { option: optionFor(spec.flag, spec), field: name, member } : [],
      )
    })
  }

  get options(): Option[] {
    return this.flags.map(({ option }) => option)
  }

  /** The fields that the user has given, from the flags that commander has parsed. */
  valuesOf(parsed: object): CommandDocument['values'] {
    const values: CommandDocument['values'] = {}
    for (const { option, field, member } of this.flags) {
      const value = (parsed as Record<string, unknown>)[option.attributeName()]
      if (value !== undefined) values[field] = member ? { ...(values[field] as object), [member]: value } : value
    }
    return values
  }
}

function optionFor(name: string, field: Field): Option {
  const { placeholder, schema } = field.kind
  const help = descriptionOf(field)
    .replace(/\. The default is (.*)\.$/, ' (default: $1)')
    .replace(/\.$/, '')
    .replace(/^./, (letter) => letter.toLowerCase())
  const parse = schema.type === 'integer' ? wholeNumber(Number(schema.minimum), Number.MAX_SAFE_INTEGER) : undefined
  return option(`--${name} <${placeholder}>`, help, placeholder.endsWith(',...') ? joinRepeats : parse)
}
