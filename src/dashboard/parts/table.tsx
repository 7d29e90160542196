import type { ComponentChildren, JSX } from 'preact'
import { useRef } from 'preact/hooks'
import { type RowKey, useSteadyRows } from '../state/steady-rows'

export interface Column<Row> {
  name: string
  cell: (row: Row) => ComponentChildren
  isNumber?: boolean
}

/**
 * Its rows and columns hold still under the pointer and the focus. On a narrow screen each row becomes a list, whose
 * labels come from `data-name`.
 */
export function Table<Row>({
  columns,
  rows,
  keyOf,
}: {
  columns: Column<Row>[]
  rows: Row[]
  keyOf: (row: Row) => RowKey
}): JSX.Element {
  const head = useRef<HTMLTableRowElement>(null)
  const body = useRef<HTMLTableSectionElement>(null)
  const { slots, isInUse } = useSteadyRows(body, rows, keyOf)
  const widths = Array.from(isInUse ? head.current!.cells : [], (cell) => `${cell.getBoundingClientRect().width}px`)
  const classOf = ({ isNumber }: Column<Row>): string | undefined => (isNumber ? 'number' : undefined)
  return (
    <table style={{ tableLayout: isInUse ? 'fixed' : 'auto' }}>
      <thead>
        <tr ref={head}>
          {columns.map((column, index) => (
            <th class={classOf(column)} scope="col" style={{ width: widths[index] ?? 'auto' }}>
              {column.name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody ref={body}>
        {slots.map((slot) =>
          'row' in slot ? (
            <tr key={slot.key}>
              {columns.map((column) => (
                <td class={classOf(column)} data-name={column.name}>
                  <div>{column.cell(slot.row)}</div>
                </td>
              ))}
            </tr>
          ) : (
            <tr key={slot.key} class="gap" aria-hidden style={{ height: `${slot.gapPx}px` }}>
              <td colSpan={columns.length}>No longer in this list</td>
            </tr>
          ),
        )}
      </tbody>
    </table>
  )
}
