// These packages have CommonJS builds, but declare their types only as ES modules, so a plain `import` would not compile.
import type ICAL from 'ical.js' with { 'resolution-mode': 'import' }
import type * as Rrule from 'rrule-temporal' with { 'resolution-mode': 'import' }

export const ical = require('ical.js') as typeof ICAL
export const { RRuleTemporal } = require('rrule-temporal') as typeof Rrule
