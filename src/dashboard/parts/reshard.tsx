import type { JSX } from 'preact'
import { RESHARD_ACTIVITIES, type ReshardView } from '../../model/reshard'
import { useLive } from '../state/live'
import { Card, Facts } from './layout'

export function Reshard(): JSX.Element | null {
  const { data } = useLive<ReshardView>('reshard')
  if (!data?.phase || data.phase === 'planned') return null
  const { phase, from, to, progress, waiting_for } = data
  const isOver = phase === 'done' || phase === 'called_off'
  return (
    <Card title={isOver ? 'Last reshard' : 'Reshard'}>
      <Facts
        facts={[
          ['Shards', `from ${from} to ${to}`],
          ['State', isOver ? phase.replace('_', ' ') : RESHARD_ACTIVITIES[phase]],
          [
            'Progress',
            !isOver && (
              <>
                <progress aria-label="This phase" value={progress ?? 0} /> {Math.floor((progress ?? 0) * 100)}% of this
                phase
              </>
            ),
          ],
          ['Waits for', waiting_for],
        ]}
      />
    </Card>
  )
}
