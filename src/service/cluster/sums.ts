import type { DeliveryReport } from '../../delivery/deliveries.js';
import type { PartitionStatus, QueueAges } from '../partition.js';

// These functions add up the figures of a replica's partitions.

type Figures = Readonly<Record<string, number>>;

const sum = (a: number, b: number) => a + b;

function byKey(all: readonly Figures[], join: (a: number, b: number) => number): Figures {
  const joined: Record<string, number> = {};
  for (const [key, value] of all.flatMap((figures) => Object.entries(figures)))
    joined[key] = join(joined[key] ?? 0, value);
  return joined;
}

export function statusOfAll(all: readonly PartitionStatus[]): PartitionStatus {
  const total = (field: 'openTraces' | 'storedBytes' | 'pendingRows') => all.map((each) => each[field]).reduce(sum, 0);
  const totals = (field: 'backlogs' | 'lanes') =>
    byKey(
      all.map((each) => each[field]),
      sum,
    );
  return {
    refusal: all.find(({ refusal }) => refusal)?.refusal,
    openTraces: total('openTraces'),
    storedBytes: total('storedBytes'),
    lag: Math.max(0, ...all.map(({ lag }) => lag)),
    pendingRows: total('pendingRows'),
    backlogs: totals('backlogs'),
    lanes: totals('lanes'),
  };
}

export function agesOfAll(all: readonly QueueAges[]): QueueAges {
  const oldest = (field: 'lanes' | 'exporters') =>
    byKey(
      all.map((each) => each[field]),
      Math.max,
    );
  return {
    assembly: Math.max(0, ...all.map(({ assembly }) => assembly)),
    lanes: oldest('lanes'),
    exporters: oldest('exporters'),
  };
}

export function reportsOfAll(all: readonly DeliveryReport[]): DeliveryReport[] {
  const joined = new Map<string, DeliveryReport>();
  for (const report of all) {
    const { records = 0, rejected = 0, age = null, fault = null } = joined.get(report.id) ?? {};
    joined.set(report.id, {
      id: report.id,
      records: records + report.records,
      rejected: rejected + report.rejected,
      age: age === null ? report.age : Math.max(age, report.age ?? 0),
      fault: fault ?? report.fault,
    });
  }
  return [...joined.values()];
}
