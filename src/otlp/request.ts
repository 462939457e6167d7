import type { LogRecord, Span, SpanLink, Telemetry } from '../model/span.js';

/** A request that can never be accepted. The message is for its sender, and holds none of its content. */
export class BadRequest extends Error {
  readonly reason: 'malformed' | 'too_large';

  constructor(message: string, reason: BadRequest['reason'] = 'malformed') {
    super(message);
    this.reason = reason;
  }
}

/** One span or log record cannot be read. The rest of its request is still accepted. */
export class BadItem extends Error {}

export interface ParsedRequest extends Telemetry {
  readonly rejected: number;
  /** Why the first rejected item was rejected, or else a warning for the sender. */
  readonly message: string | undefined;
}

export const MAX_VALUE_DEPTH = 64;
/** A few bytes on the wire make an object in memory, so the size limit alone does not bound a request's cost. */
const MAX_ELEMENTS = 4_000_000;
const MAX_REJECTED = 50_000;

export interface ElementBudget {
  /** Counts an attribute, list element or event, and throws when the request has too many. */
  element(weight?: number): void;
}

/** Collects one request's spans or log records for either decoder. A bad one is counted, and does not fail the others. */
export class RequestBuilder implements ElementBudget {
  readonly spans: Span[] = [];
  readonly logs: LogRecord[] = [];
  rejected = 0;
  message: string | undefined;
  #elements = 0;

  element(weight = 1): void {
    this.#elements += weight;
    if (this.#elements > MAX_ELEMENTS) {
      throw new BadRequest('the request holds too many spans and attributes. Send smaller batches', 'too_large');
    }
  }

  item(read: () => void): void {
    this.element(8);
    try {
      read();
    } catch (error) {
      if (error instanceof BadRequest) throw error;
      this.message ??= error instanceof BadItem ? error.message : 'its encoding is corrupt';
      if (++this.rejected > MAX_REJECTED)
        throw new BadRequest(`too many items are invalid. The first: ${this.message}`);
    }
  }
}

/** Validates a hex id. An empty or all-zero id means "none": it returns '', or throws if the id is `required`. */
export function checkedId(hex: string, bytes: 8 | 16, field: string, required: boolean): string {
  if (hex === '' || (hex.startsWith('0000') && /^0*$/.test(hex))) {
    if (required) throw new BadItem(`${field} is missing or all zeros`);
    return '';
  }
  if (hex.length !== 2 * bytes) throw new BadItem(`${field} must be ${bytes} bytes (${2 * bytes} hex digits)`);
  return hex;
}

/** The decoders drop a link whose ids are malformed, and keep its span. */
export function hasValidIds({ traceId, spanId }: SpanLink): boolean {
  return /^[\da-f]{32} [\da-f]{16}$/.test(`${traceId} ${spanId}`);
}

/** Whether OTLP's integer type can hold the value. A longer integer travels as text. */
export function isInt64(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}
