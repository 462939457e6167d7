import type { Host } from '../../component/host.js';
import type { Payload } from '../../component/receiver.js';
import type { Telemetry } from '../../model/span.js';
import { countItems, type Fragments } from '../assembly/fragments.js';
import type { ServiceStats } from '../query/stats.js';

/** Counts a request that has been made durable. Items that are in none of its fragments are counted as dropped. */
export function countReceived(
  { counters, clock }: Host,
  stats: ServiceStats,
  { signal }: Payload,
  decoded: Telemetry,
  fragments: Fragments,
): void {
  const item = signal === 'traces' ? 'span' : 'log_record';
  let unused = countItems(decoded);
  counters.add('received', { item }, unused);
  for (const fragment of fragments.values()) unused -= countItems(fragment);
  if (unused > 0) counters.add('dropped', { item, reason: 'not_gen_ai' }, unused);
  if (decoded.spans.length > 0) stats.lastSpanAt = clock.date();
}
