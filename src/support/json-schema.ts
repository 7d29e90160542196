// Builders for the JSON Schemas in schemas/ and in the OpenAPI document. They only describe: input is checked by the
// model's own readers, whose errors name the cause.

export type JsonSchema = Record<string, unknown>

export const text = { type: 'string' }
export const number = { type: 'number' }
export const count = { type: 'integer', minimum: 0 }
export const flag = { type: 'boolean' }
export const time = { type: 'string', format: 'date-time' }

export function listOf(items: JsonSchema): JsonSchema {
  return { type: 'array', items }
}

export function oneOf(choices: readonly string[]): JsonSchema {
  return { type: 'string', enum: choices }
}

/** More fields may be added to any such object by a later release. */
export function objectOf(always: Record<string, JsonSchema>, sometimes: Record<string, JsonSchema> = {}): JsonSchema {
  return { type: 'object', required: Object.keys(always), properties: { ...always, ...sometimes } }
}

export function orNull(schema: JsonSchema): JsonSchema {
  if (schema.type === undefined) return schema
  const choices = Array.isArray(schema.enum) && { enum: [...(schema.enum as unknown[]), null] }
  return { ...schema, type: [schema.type, 'null'].flat(), ...choices }
}

export function described(description: string, schema: JsonSchema = {}): JsonSchema {
  return { ...schema, description }
}
