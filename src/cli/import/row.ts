import type { CommandDocument } from '../../model/command-document'
import { Rejection } from '../../model/rejection'

/** One entry of a file, still to be checked. */
export interface Row {
  /** The line on which the row begins, counted from 1. */
  line: number
  /** Throws a Rejection if the row is malformed. */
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

/** Rejects a row that contains U+FFFD, which the decoder puts in place of bytes that are invalid in the encoding. */
export function rowOf(line: number, text: string, read: Row['read']): Row {
  if (!text.includes(REPLACEMENT)) return { line, read }
  return badRow(line, "it has a character that is damaged, or not of the file's encoding: fix it, or give --encoding")
}
