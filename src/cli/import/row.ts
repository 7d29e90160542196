import type { CommandDocument } from '../../model/command-document'
import { Rejection } from '../../model/rejection'

/** One entry of a file, still to be checked. */
export interface Row {
  /** Where it begins, counted from 1. */
  line: number
  /** Throws a Rejection if it is malformed. */
  read: () => CommandDocument
}

export function badRow(line: number, cause: string): Row {
  return {
    line,
    read() {
      throw new Rejection('invalid_field', cause)
    },
  }
}

const REPLACEMENT = '\ufffd'

/** Bytes that were not of the file's encoding have become this character, and must not reach a job so. */
export function rowOf(line: number, text: string, read: Row['read']): Row {
  if (!text.includes(REPLACEMENT)) return { line, read }
  return badRow(line, "it has a character that is damaged, or not of the file's encoding: mend it, or give --encoding")
}
