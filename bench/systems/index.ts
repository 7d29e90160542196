import { buildRelease2 } from '../../test/ecosystem/install'
import { Duewheel } from './duewheel'
import { DuewheelGo } from './duewheel-go'
import { openPeer } from './peer'

/**
 * Each opens a fresh, empty system, which has:
 *
 *   add(payloads)         schedules a job for each, at its `due` and with any `key`
 *   stored()              resolves, once all that was added is stored, to when it was
 *   startWorkers(tally)   resolves once they are ready
 *   completed()           resolves, once the server has recorded every job's success, to when it had
 *   pids                  processes whose CPU is worth showing
 *   close()
 */
export const SYSTEMS = {
  duewheel: (rig, options) => Duewheel.open(rig, options),
  'duewheel-go': (rig, options) => DuewheelGo.open(rig, options),
  'duewheel-outcomes': (rig, options) => Duewheel.open(rig, { ...options, settings: { events: 'outcomes' } }),
  'duewheel-lead': (rig, options) => Duewheel.open(rig, { ...options, settings: { lead: '1s' } }),
  'duewheel-ordered': (rig, options) => Duewheel.open(rig, { ...options, settings: { perKey: { ordered: true } } }),
  'duewheel-gzip': (rig, options) => Duewheel.open(rig, { ...options, compression: 'gzip' }),
  'duewheel-zstd': (rig, options) => Duewheel.open(rig, { ...options, compression: 'zstd' }),
  'duewheel-release-2': (rig, options) => Duewheel.open(rig, { ...options, build: buildRelease2() }),
  'duewheel-avro': async (rig, options) => SYSTEMS.duewheel(rig, { ...options, registry: await rig.registry() }),
  ...Object.fromEntries(
    ['graphile-worker', 'bullmq', 'pg-boss', 'pg-boss-ordered'].map((name) => [
      name,
      (rig, options) => openPeer(rig, name, options),
    ]),
  ),
}
