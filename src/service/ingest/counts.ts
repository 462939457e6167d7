import type { Payload } from '../../component/receiver.js';
import type { Telemetry } from '../../model/span.js';
import type { Workspace } from '../workspace.js';

export const itemOf = ({ signal }: Payload) => (signal === 'traces' ? 'span' : 'log_record');

const sizeOf = ({ spans, logs }: Telemetry) => spans.length + logs.length;

/** Counts a request that has been made durable. What is in none of its `shares` goes no further. */
export function countArrival(
  { host, stats }: Pick<Workspace, 'host' | 'stats'>,
  payload: Payload,
  decoded: Telemetry,
  shares: ReadonlyMap<string, Telemetry>,
): void {
  const item = itemOf(payload);
  let left = sizeOf(decoded);
  host.counters.add('received', { item }, left);
  for (const share of shares.values()) left -= sizeOf(share);
  if (left > 0) host.counters.add('dropped', { item, reason: 'not_gen_ai' }, left);
  if (decoded.spans.length > 0) stats.lastSpanAt = host.clock.date();
}
