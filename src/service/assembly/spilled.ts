import type { Telemetry } from '../../model/span.js';
import { toOtlpJson } from '../../otlp/encode.js';
import { parseJsonRequest } from '../../otlp/json.js';
import { fromJson, sortable } from '../../store/state.js';
import type { Arrival } from './assembly.js';

// A share of a long-lived trace, copied out of the intake log: a line of JSON, then the spans as OTLP/JSON.

export const PARKED = 'parked/';

export interface ParkedShare extends Arrival {
  readonly traceId: string;
  readonly overLimit: boolean;
}

/** In order of arrival, so that a restart meets the shares as the first run did. */
export function parkedKey(position: number, traceId: string): string {
  return `${PARKED}${sortable(position)}/${traceId}`;
}

export function positionIn(key: string): number {
  return Number.parseInt(key.slice(PARKED.length), 10);
}

export function encodeParked(
  { traceId, receiver, receivedAt, overLimit }: Omit<ParkedShare, keyof Telemetry | 'bytes'>,
  share: Telemetry,
): Buffer {
  const header = { traceId, receiver, receivedAt, overLimit, hasLogs: share.logs.length > 0 };
  return Buffer.from(`${JSON.stringify(header)}\n${JSON.stringify(toOtlpJson(share))}`);
}

export function decodeParked(value: Buffer): ParkedShare {
  const split = value.indexOf('\n');
  const { hasLogs, ...header } = fromJson<Omit<ParkedShare, keyof Telemetry | 'bytes'> & { hasLogs: boolean }>(
    value.subarray(0, split),
  );
  const document = value.subarray(split + 1);
  return {
    ...header,
    bytes: value.length,
    spans: parseJsonRequest(document, 'traces').spans,
    logs: hasLogs ? parseJsonRequest(document, 'logs').logs : [],
  };
}
