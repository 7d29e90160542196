import fc from 'fast-check'
import { readFrames } from '../../src/kafka/connection/frames'

/** Hands the bytes over as a socket does: into the buffer that was asked for, in reads of these sizes. */
function receive(bytes, sizes) {
  const [frames, errors] = [[], []]
  const { buffer, callback } = readFrames(
    (frame) => frames.push(frame),
    (error) => errors.push(error.message),
  )
  for (let at = 0, read = 0, isOpen = true; at < bytes.length && isOpen; read++) {
    const target = buffer()
    const count = bytes.copy(target, 0, at, at + sizes[read % sizes.length])
    at += count
    isOpen = callback(count, target)
  }
  return { frames, errors }
}

function frameOf(length, index) {
  const frame = Buffer.alloc(4 + length, `frame ${index}`)
  frame.writeUInt32BE(length)
  return frame
}

test('frames come out whole, wherever the reads cut them', () => {
  const size = (min) => fc.oneof(fc.integer({ min, max: 9 }), fc.integer({ min, max: 40_000 }))
  fc.assert(
    fc.property(fc.array(size(0)), fc.array(size(1), { minLength: 1 }), (lengths, sizes) => {
      const sent = lengths.map(frameOf)
      const { frames, errors } = receive(Buffer.concat(sent), sizes)
      expect([frames.map(String), errors]).toEqual([sent.map(String), []])
    }),
  )
})

test("a web server's answer is not taken for a frame of a gigabyte", () => {
  expect(receive(Buffer.from('HTTP/1.1 400 Bad Request'), [100]).errors).toEqual([
    expect.stringContaining('check the port'),
  ])
})
