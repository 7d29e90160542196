import type { CommandDocument } from '../../model/command'
import { Rejection } from '../../model/rejection'
import { hasUndecoded, UNDECODED_CAUSE } from './text'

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

/** Rejects the row if some of its text could not be decoded. */
export function rowOf(line: number, text: string, read: Row['read']): Row {
  return hasUndecoded(text) ? badRow(line, UNDECODED_CAUSE) : { line, read }
}
