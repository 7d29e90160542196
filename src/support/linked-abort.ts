/** Each source has one listener, since Node warns of a leak when a caller's signal has more than ten. */
const links = new WeakMap<AbortSignal, Set<AbortController>>()

/**
 * Returns a controller that also aborts when any of the sources does. Abort it when the work is done, so that the
 * sources let go of it.
 *
 * On Node 20, `AbortSignal.any` cannot do this job. It lets a source such as `AbortSignal.timeout()` be garbage
 * collected before that fires, and each call leaks memory in a source that lives long.
 */
export function linkedAbort(...sources: (AbortSignal | undefined)[]): AbortController {
  const controller = new AbortController()
  for (const source of sources) {
    if (source?.aborted) controller.abort(source.reason)
    else if (source && !controller.signal.aborted) link(source, controller)
  }
  return controller
}

function link(source: AbortSignal, controller: AbortController): void {
  const linked = links.get(source) ?? new Set()
  links.set(source, linked.add(controller))
  // Adding the same listener again does nothing.
  source.addEventListener('abort', abortLinked)
  controller.signal.addEventListener('abort', () => {
    linked.delete(controller)
    if (linked.size === 0) source.removeEventListener('abort', abortLinked)
  })
}

function abortLinked(this: AbortSignal): void {
  for (const controller of links.get(this) ?? []) controller.abort(this.reason)
}
