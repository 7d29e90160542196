/**
 * How a namespace's rows are stored. A server reads rows of every format up to this one, and writes only this one. It
 * migrates an earlier namespace when it starts: see server/migration/.
 */
export const LATEST_FORMAT = 3
