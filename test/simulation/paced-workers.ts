/**
 * Workers of the type `hook`, each with a range of the topic's partitions. A worker takes the oldest execution whenever
 * it has a free slot. Returns the starts, which go on growing.
 */
export function startWorkers(world, workers, { isInGroup = true } = {}) {
  const partitions = world.broker.topics.get(world.names.run('hook'))
  const workerAt = (index) => Math.floor((index * workers.length) / partitions.length)
  const assignment = new Map(isInGroup ? partitions.map((_, index) => [index, `worker-${workerAt(index)}`]) : [])
  for (const { windows } of world.servers) {
    const lookUp = () => {
      for (const type of windows.takeTypesToLookUp(world.time.elapsedMs)) windows.assign(type, assignment)
      windows.wakeShardsWithRoom(world.time.elapsedMs)
    }
    windows.onLookUpWanted = () => world.time.after(world.latencyMs(), lookUp)
  }

  const starts = []
  for (const [worker, { slots = 1, handlerMs, reportsStarts = true, distanceMs = 1 }] of workers.entries()) {
    const queue = []
    let running = 0
    const next = () => {
      while (running < slots && queue.length > 0) {
        const execution = queue.shift()
        running++
        starts.push({ jobId: execution.job_id, worker, at: world.now() })
        if (reportsStarts) world.report(execution, 'started')
        const durationMs = typeof handlerMs === 'function' ? handlerMs(starts.length) : handlerMs
        world.time.after(durationMs, () => [world.report(execution, 'succeeded'), running--, next()])
      }
    }
    for (const partition of partitions.filter((_, index) => workerAt(index) === worker)) {
      let position = 0
      const read = () => {
        const executions = partition.committed(position).map(({ value }) => JSON.parse(value))
        position = partition.stableEnd
        world.time.after(distanceMs, () => [queue.push(...executions), next()])
      }
      partition.watchers.add(() => world.time.after(0, read))
      read()
    }
  }
  return starts
}
