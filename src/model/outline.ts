import type { Fields } from '../lib/json.js';
import type { SpanRole } from './row.js';

/** A span without its content. */
export interface SpanOutline {
  readonly span_id: string;
  readonly parent_span_id: string | null;
  readonly name: string;
  readonly kind: SpanRole | null;
  /** From the start of the trace. */
  readonly start_ms: number;
  readonly duration_ms: number;
  readonly error: string | null;
  /** A few short facts, such as the model and its tokens. */
  readonly facts: Fields;
}
