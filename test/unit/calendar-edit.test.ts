import { readCalendar } from '../../src/model/calendar'
import { editedCalendar, editOfDates, readCalendarEdit } from '../../src/model/calendar-edit'

const office = readCalendar({ timezone: 'UTC', days: 'MON-FRI', except: ['2031-08-01..2031-08-15', '2031-12-25'] })
const edited = (...edits) => edits.map(readCalendarEdit).reduce(editedCalendar, office)

test('an edit keeps what it leaves out, and null restores a default', () => {
  expect(edited({ hours: '9am-5pm' }, { days: null })).toEqual({ ...office, hours: '09:00-17:00', days: 'MON-SUN' })
})

test.each([
  [{ add_except: '2031-08-16' }, ['2031-08-01..2031-08-16', '2031-12-25']],
  [{ remove_except: ['2031-08-01', '2031-08-05..2031-08-14'] }, ['2031-08-02..2031-08-04', '2031-08-15', '2031-12-25']],
  [{ remove_except: '2031-01-01..2032-01-01', add_except: '2031-08-03' }, ['2031-08-03']],
  [{ except: ['2031-01-01'], add_except: ['2031-01-03'] }, ['2031-01-01', '2031-01-03']],
])('%j gives the dates %j', (edit, dates) => {
  expect(edited(edit).except).toEqual(dates)
})

test('two people who change one range of dates each keep their change, in either order', () => {
  const longer = editOfDates(office.except, ['2031-08-01..2031-08-20', '2031-12-25'])
  const laterStart = editOfDates(office.except, ['2031-08-04..2031-08-15'])
  expect(edited(longer, laterStart).except).toEqual(['2031-08-04..2031-08-20'])
  expect(edited(laterStart, longer).except).toEqual(['2031-08-04..2031-08-20'])
})

test('a bad edit names its field', () => {
  expect(() => readCalendarEdit({ add_except: ['2031-02-30'] })).toThrow('calendar.add_except: "2031-02-30" is a date')
  expect(() => readCalendarEdit({ add_excpt: [] })).toThrow('add_except')
})
