// An error's text can have a stack trace in it. Its frames say where the error was thrown, and not why.

/** Of Node, Java and .NET; of Ruby; and of PHP. */
const FRAME = /^(\s+(at |\.\.\. \d+ )|\s*from \S+:\d+:in |#\d+ \S)/
const PYTHON_FRAME = /^ +File "/
const PYTHON_HEADING = /^(Traceback \(most recent|During handling of the above|The above exception was the direct)/
/** All that follows it in a panic is frames. */
const GO_HEADING = /^goroutine \d+ \[/

export function linesWithoutFrames(error: string): string[] {
  const lines: string[] = []
  let isInPythonFrame = false
  for (const line of error.split('\n')) {
    if (GO_HEADING.test(line)) break
    // Python prints a frame's source under it.
    isInPythonFrame = PYTHON_FRAME.test(line) || (isInPythonFrame && line.startsWith('  '))
    if (!isInPythonFrame && !FRAME.test(line) && !PYTHON_HEADING.test(line) && line.trim() !== '') lines.push(line)
  }
  return lines
}

/** Cuts an error that is too long. Its frames go first, since Python and Java give the cause below them. */
export function shortenError(error: string, lengthMax: number): string {
  if (error.length <= lengthMax) return error
  return (linesWithoutFrames(error).join('\n') || error).slice(0, lengthMax)
}
