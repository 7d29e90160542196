/** A file is missing, or is not as it was written. */
export class DamagedBackup extends Error {
  override readonly name = 'DamagedBackup'
}

/** The backup cannot go on from its last moment, and needs a new base. */
export class BrokenChain extends Error {
  override readonly name = 'BrokenChain'
}

/** No moment can be taken just now. Trying again later will do. */
export class MomentPostponed extends Error {
  override readonly name = 'MomentPostponed'
}
