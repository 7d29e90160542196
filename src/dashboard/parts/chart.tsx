import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import { DAY_MS } from '../../model/time/duration'
import { zone } from '../state/preferences'
import { compact, dateAndTime, number } from './format'

export interface Series {
  name: string
  /** A class that gives it its colour. */
  colour: string
  values: number[]
}

interface ChartProps {
  label: string
  times: string[]
  series: Series[]
  unit: string
  /** What to say if every value is zero. */
  empty: string
}

const TIME_LABELS = 4

/** 1, 2 or 5 times a power of ten. */
function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value))
  return [1, 2, 5, 10].map((step) => step * power).find((top) => top >= value)!
}

/** Stacked bars. The pointer or the arrow keys pick one, whose values the legend then shows. */
export function Chart({ label, times, series, unit, empty }: ChartProps): JSX.Element {
  const [picked, setPicked] = useState<number | null>(null)
  zone.use()
  const below = (layer: number, index: number): number =>
    series.slice(0, layer).reduce((sum, { values }) => sum + values[index]!, 0)
  const most = Math.max(...times.map((_, index) => below(series.length, index)))
  const top = roundUp(Math.max(most, 1))
  const spansDays = Date.parse(times.at(-1)!) - Date.parse(times[0]!) > 2 * DAY_MS
  const labelOf = (time: string): string =>
    spansDays ? dateAndTime(time).slice(0, 10) : dateAndTime(time).slice(-8, -3)
  const pick = (index: number): void => setPicked(Math.min(Math.max(Math.floor(index), 0), times.length - 1))
  const moves: Partial<Record<string, number>> = { ArrowLeft: -1, ArrowRight: 1 }
  return (
    <div class="chart">
      <div class="scale" aria-hidden="true">
        {[top, top / 2, 0].map((value) => (
          <span>{compact(value)}</span>
        ))}
      </div>
      <div
        class="plot"
        role="img"
        tabIndex={0}
        aria-label={`${label}. ${most === 0 ? empty : `At most ${number(most)} ${unit}.`}`}
        onPointerMove={({ clientX, currentTarget }) => {
          const { left, width } = currentTarget.getBoundingClientRect()
          pick(((clientX - left) / width) * times.length)
        }}
        onPointerLeave={() => setPicked(null)}
        onBlur={() => setPicked(null)}
        onKeyDown={({ key }) => key in moves && pick((picked ?? times.length) + moves[key]!)}
      >
        <svg viewBox={`0 0 ${times.length} ${top}`} preserveAspectRatio="none">
          {picked !== null && <rect class="picked" x={picked} width={1} height={top} />}
          {series.map(({ colour, values }, layer) => (
            <path
              class={colour}
              d={values
                .map((value, index) =>
                  value === 0 ? '' : `M${index + 0.12} ${top - below(layer, index)}h.76v${-value}h-.76z`,
                )
                .join('')}
            />
          ))}
        </svg>
        {most === 0 && <p>{empty}</p>}
      </div>
      <div class="times" aria-hidden="true">
        {Array.from({ length: TIME_LABELS }, (_, index) => (
          <span>{labelOf(times[Math.floor((index * times.length) / TIME_LABELS)]!)}</span>
        ))}
      </div>
      <p class="legend" aria-live="polite">
        {series.map(({ name, colour, values }) => (
          <span>
            <i class={colour} /> {name} {picked !== null && <b>{number(values[picked]!)}</b>}
          </span>
        ))}
        <span class="faint">{picked === null ? unit : dateAndTime(times[picked]!)}</span>
      </p>
    </div>
  )
}
