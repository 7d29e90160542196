/** Hides a value, and binds it to its job and its kind. The SDKs' codec programs do the same. */
export const sealingCodec = {
  encode: (value, { jobId, kind }) => ({ for: `${kind} of ${jobId}`, sealed: btoa(JSON.stringify(value)) }),
  async decode(value, { jobId, kind }) {
    if (value.for !== `${kind} of ${jobId}`) throw new Error('it is not sealed')
    return JSON.parse(atob(value.sealed))
  },
}
