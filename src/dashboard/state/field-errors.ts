// The server's errors name fields as the API does. A form shows them under its own labels.

export interface NamedField {
  name: string
  label: string
}

/**
 * The form's field for one of the API's, such as `per_key.rate`, `calendar.dates[2]` or `backoff.delay`. A form has
 * flat names, so it is the longest that the API's ends with, or else the outermost part of it.
 */
export function fieldFor<Field extends NamedField>(apiName: string, fields: readonly Field[]): Field | undefined {
  const path = apiName.replace(/\[\d+\]/g, '').split('.')
  const ending = fields.filter(({ name }) => `_${path.join('_')}`.endsWith(`_${name.replaceAll('.', '_')}`))
  const longest = ending.sort((left, right) => right.name.length - left.name.length)[0]
  return longest ?? fields.find(({ name }) => name === path[0])
}

/** The field that an error is about, and its message with labels in place of the API's names. */
export function explainError<Field extends NamedField>(
  { message, field: apiName }: { message: string; field?: string },
  fields: readonly Field[],
): { field: Field | undefined; text: string } {
  const [, leadingName, rest = message] = /^([a-z][\w.[\]]*): (.*)$/s.exec(message) ?? []
  const field = fieldFor(apiName ?? leadingName ?? '', fields)
  // What is in quotes is the user's own text. Only a name with an underscore cannot be a plain word.
  const text = (field ? rest : message).replace(/"(?:[^"\\]|\\.)*"|\b[a-z]+(?:_[a-z]+)+\b/g, (word) => {
    const named = fields.find(({ name }) => name === word)
    return named ? `“${named.label}”` : word
  })
  return { field, text: field && leadingName ? `${field.label}: ${text}` : text }
}
