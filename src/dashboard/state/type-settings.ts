import { DEFAULT_TYPE_CONFIG, viewOfTypeConfig } from '../../model/live-config'
import type { ListedTypeView, NamespaceView, TypesView, TypeView, WorkersView } from '../../model/overview'
import { noCounts } from '../../model/stats'
import { type Live, useLive } from './live'

export type TypeSettingsView = Omit<TypeView, 'counts'>

/** Its counts are missing while a shard has no owner, and its workers while Kafka does not say. */
export type KnownType = TypeSettingsView &
  Partial<ListedTypeView & WorkersView> & { isOverdueExact?: boolean; hasOnlyTopic?: boolean }

export interface KnownTypes {
  /** In the order of their names. */
  live: Live<KnownType[]>
  /** Whether every source has answered or failed. Until then a type that is missing may yet turn up. */
  isSettled: boolean
  countsFailure?: Error
  workersFailure?: Error
}

/** Settings need no shard, so a type can be paused just when that matters most. */
export function useKnownTypes(): KnownTypes {
  const settings = useLive<{ types: TypeSettingsView[] }>('types?counts=false')
  const namespace = useLive<NamespaceView>('namespace')
  const counted = useLive<TypesView>('types')
  const workers = useLive<{ types: WorkersView[] }>('workers')
  const freshOf = <View>({ data, failure }: Live<{ types: View[] }>): View[] => (failure ? [] : (data?.types ?? []))
  const [configured, withCounts, withTopics] = [settings.data?.types ?? [], freshOf(counted), freshOf(workers)]
  const names = new Set([...configured, ...withCounts, ...withTopics].map(({ type }) => type))
  const [workersOf, countsOf, settingsOf] = [byType(withTopics), byType(withCounts), byType(configured)]
  const types = [...names].sort().map((type) => ({
    ...workersOf.get(type),
    ...(counted.data && !counted.failure && { counts: noCounts(), waiting: 0 }),
    ...countsOf.get(type),
    ...(settingsOf.get(type) ?? defaultSettingsOf(type)),
    namespace_paused: namespace.data?.paused,
    // Without the shards, the types that have a topic stand in for those that have jobs.
    hasOnlyTopic:
      !counted.failure && !countsOf.has(type) && !settingsOf.has(type) && !workersOf.get(type)?.workers.length,
    isOverdueExact: counted.data?.overdue_exact,
  }))
  const hasAnswered = ({ data, failure }: Live<unknown>): boolean => (data ?? failure) !== undefined
  const isSettled = [counted, workers, namespace].every(hasAnswered)
  return {
    live: {
      data: settings.data && (isSettled || types.some(({ hasOnlyTopic }) => !hasOnlyTopic)) ? types : undefined,
      failure: settings.failure,
    },
    isSettled,
    countsFailure: counted.failure,
    workersFailure: workers.failure,
  }
}

export function defaultSettingsOf(type: string): TypeSettingsView {
  return viewOfTypeConfig(type, DEFAULT_TYPE_CONFIG)
}

function byType<View extends { type: string }>(views: View[]): Map<string, View> {
  return new Map(views.map((view) => [view.type, view]))
}
