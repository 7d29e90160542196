import { tidy } from './shape'
import { Template } from './template'
import { EXCEPT } from './tokens'

/**
 * The filter of a group of failed runs: a template, less those of other groups that it would cover too, as in
 * `‹…› not found ≠ config not found`. It means the same on any server at any time, whatever else has failed.
 */
export class Pattern {
  readonly template: Template
  private readonly exceptions: Template[]

  constructor(readonly text: string) {
    const [template, ...exceptions] = text.split(EXCEPT).map((part) => new Template(tidy(part)))
    this.template = template!
    this.exceptions = exceptions
  }

  fits(shape: string): boolean {
    return this.template.fits(shape) && !this.exceptions.some((exception) => exception.fits(shape))
  }
}
