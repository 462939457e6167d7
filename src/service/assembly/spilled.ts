import { stringifyJson } from '../../lib/exact-json.js';
import { toOtlpJson } from '../../otlp/encode.js';
import { parseJsonRequest } from '../../otlp/json.js';
import { fromJson, sortable } from '../../store/state.js';
import type { ReceivedFragment } from './assembly.js';
import type { KeptRequest } from './trace-record.js';

// A spilled fragment is part of a long-lived trace that has been copied from the write-ahead log to the state store.
// Its value is a line of JSON, followed by the spans as OTLP/JSON.

export const SPILLED = 'parked/';

export interface SpilledFragment extends ReceivedFragment {
  readonly traceId: string;
  readonly overLimit: boolean;
  /** Set on the empty fragment that replaces a damaged one. It has no receiver and no time of arrival. */
  readonly isLost?: true;
  /** Where the fragment's request is, while the log keeps it. Unset if an earlier release spilled it. */
  readonly request?: KeptRequest | undefined;
}

/** Keys sort in the order of arrival, so that a restart assembles the fragments as the first process did. */
export function spilledKey(position: number, traceId: string): string {
  return `${SPILLED}${sortable(position)}/${traceId}`;
}

export const positionIn = (key: string) => Number.parseInt(key.slice(SPILLED.length), 10);

export function encodeSpilled({ spans, logs, ...header }: Omit<SpilledFragment, 'bytes'>): Buffer {
  const lines = [{ ...header, hasLogs: logs.length > 0 }, toOtlpJson({ spans, logs })];
  return Buffer.from(lines.map((line) => stringifyJson(line)).join('\n'));
}

export function decodeSpilled(value: Buffer): SpilledFragment {
  const split = value.indexOf('\n');
  const { hasLogs, ...header } = fromJson<SpilledFragment & { hasLogs: boolean }>(value.subarray(0, split));
  const document = value.subarray(split + 1);
  return {
    ...header,
    bytes: value.length,
    spans: parseJsonRequest(document, 'traces').spans,
    logs: hasLogs ? parseJsonRequest(document, 'logs').logs : [],
  };
}
