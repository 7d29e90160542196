// A parent that is sent together with its children, under ids that have been used before.
import { LIMITS } from '../../src/model/limits'
import { CallStory, without } from './call-story'

const childOf = (payload) => ({ type: 't', payload, parent: 'parent' })

let story
const payloadsOfParent = () => story.executionsOf('parent').map(({ payload }) => Number(payload))

beforeEach(() => void (story = new CallStory()))

describe.each([3, LIMITS.afterJobs + 50])('with %i children', (length) => {
  const [first, ...others] = Array.from({ length }, (_, index) => `child-${index}`)
  const parentOf = (payload, children = length) => ({ type: 't', payload, children })
  const roundOf = (payload) => ({
    ...Object.fromEntries([first, ...others].map((jobId) => [jobId, childOf(payload)])),
    parent: parentOf(payload),
  })

  test('a first call whose child is refused holds the parent no longer than its count does', async () => {
    const { parent, ...children } = story.tie({ ...roundOf(1), parent: parentOf(1, 'open') })
    await story.sendAll({ ...children, [first]: { ...children[first], delay: 'soon' } })
    await story.sendAll({ parent })
    await story.succeed(others)
    await story.sendAll({ parent: { op: 'update', children: length - 1 } })
    expect(payloadsOfParent()).toEqual([1])
  })

  describe('of which the first has succeeded', () => {
    beforeEach(async () => {
      await story.sendAll(story.tie(roundOf(1)))
      await story.succeed(first)
    })

    /** Returns the first child's command, which has not been sent. */
    async function sendAllButFirst(payload) {
      const { [first]: child, ...rest } = story.tie(roundOf(payload))
      await story.sendAll(rest)
      await story.succeed(others)
      expect(await story.waitOf('parent')).toMatchObject({ reason: 'call', own_command: false, child_commands: 1 })
      return child
    }

    test.each([
      ['is held up', (child) => child],
      ['is sent again by itself', () => childOf(2)],
    ])("that run does not count if the child's command %s", async (_, remedy) => {
      await story.sendAll({ [first]: remedy(await sendAllButFirst(2)) })
      expect(payloadsOfParent()).toEqual([])
      await story.succeed(first)
      expect(payloadsOfParent()).toEqual([2])
    })

    test('it counts once a lost command that changes nothing has been sent again', async () => {
      await sendAllButFirst(1)
      await story.sendAll({ [first]: childOf(1) })
      expect(payloadsOfParent()).toEqual([1])
    })

    test('neither a change to the parent nor another child of the call ends the wait', async () => {
      await sendAllButFirst(2)
      await story.sendAll({ parent: parentOf(3), [others[0]]: childOf(2) })
      expect(await story.waitOf('parent')).toMatchObject({ reason: 'call' })
    })

    test('the parent goes on if it is sent again by itself, after a round that it has missed', async () => {
      await sendAllButFirst(2)
      await story.sendAll(without(story.tie(roundOf(3)), 'parent'))
      await story.succeed([first, ...others])
      expect(payloadsOfParent()).toEqual([])
      await story.sendAll({ parent: parentOf(3) })
      expect(payloadsOfParent()).toEqual([3])
    })

    test('the children of an earlier round do not make up the number for those of the call', async () => {
      const newIds = [first, ...others].map((jobId) => `new-${jobId}`)
      await story.sendAll(
        story.tie({ ...Object.fromEntries(newIds.map((id) => [id, childOf(2)])), parent: parentOf(2) }),
      )
      await story.succeed([...others, ...newIds.slice(1)])
      expect(payloadsOfParent()).toEqual([])
      await story.succeed(newIds[0])
      expect(payloadsOfParent()).toEqual([2])
    })

    test('a parent that is deleted, and sent again in the same call, goes on', async () => {
      const call = story.tie(roundOf(1))
      for (const commands of [call, { parent: { op: 'delete' } }, call]) await story.sendAll(commands)
      await story.succeed(others)
      expect(payloadsOfParent()).toEqual([1])
    })

    test('a child that is no part of the call stands in for none', async () => {
      await sendAllButFirst(2)
      await story.sendAll({ extra: childOf(2) })
      await story.succeed('extra')
      expect(await story.waitOf('parent')).toMatchObject({ reason: 'call', child_commands: 1 })
      await story.sendAll({ [first]: childOf(1) })
      expect(payloadsOfParent()).toEqual([2])
    })

    test('it goes on once all the lost commands have been sent again, one by one', async () => {
      await story.sendAll(without(story.tie(roundOf(1)), first, others[0]))
      await story.succeed(others)
      for (let count = 0; count < 2; count++) await story.sendAll({ [first]: childOf(1) })
      expect(payloadsOfParent()).toEqual([])
      await story.sendAll({ [others[0]]: childOf(1) })
      expect(payloadsOfParent()).toEqual([1])
    })

    test.each([
      ['the child is deleted', { [first]: { op: 'delete' } }],
      ['it is told to expect one child less', { parent: { op: 'update', children: length - 1 } }],
    ])('the parent goes on if %s', async (_, commands) => {
      await sendAllButFirst(2)
      await story.sendAll(commands)
      expect(payloadsOfParent()).toEqual([2])
    })

    test.each([
      ['is held up', ({ parent }) => [parent]],
      ['follows its deletion', ({ parent }) => [{ op: 'delete' }, parent]],
      ['is sent again by itself', () => [parentOf(2)]],
    ])('the old parent does not run on the new children if its command %s', async (_, remedy) => {
      const { parent, ...children } = story.tie(roundOf(2))
      await story.sendAll(children)
      await story.succeed([first, ...others])
      expect(await story.waitOf('parent')).toMatchObject({ reason: 'call', own_command: true })
      for (const command of remedy({ parent })) await story.sendAll({ parent: command })
      expect(payloadsOfParent()).toEqual([2])
    })

    test('the parent goes on if a call that has failed lands in the middle of its retry', async () => {
      const [failed, { parent, ...children }] = [story.tie(roundOf(2)), story.tie(roundOf(2))]
      for (const commands of [{ parent }, { [first]: failed[first] }, children]) await story.sendAll(commands)
      await story.succeed([first, ...others])
      expect(payloadsOfParent()).toEqual([2])
    })
  })
})
