import type { z } from 'zod';
import type { Telemetry } from '../model/span.js';
import type { Definition } from './definition.js';

/** An OTLP request body exactly as it arrived, with what is needed to decode it again. */
export interface Payload {
  readonly signal: 'traces' | 'logs';
  readonly format: 'protobuf' | 'json';
  readonly compression: 'none' | 'gzip' | 'deflate' | 'zstd';
  readonly body: Buffer;
}

export interface Decoded extends Telemetry {
  /** The size of the body once inflated, which is what its spans keep alive. */
  readonly bytes: number;
  /** Gives that memory back at once, perhaps with the payload's body. To read a value after that is an error. */
  readonly free?: (() => void) | undefined;
}

export type AcceptResult =
  /** Durable. `rejected` items are over a limit, and sending them again will not help. */
  | { readonly status: 'accepted'; readonly rejected: number; readonly reason?: string }
  /** Not stored: the sender should try again. */
  | { readonly status: 'busy'; readonly reason: string };

export interface Consumer {
  /** Why every request would be refused just now, if it would: a chance to spare the work of decoding. */
  refusal(): string | undefined;
  /** Never rejects. Settles only when the payload is on disk, or is known not to be. */
  accept(payload: Payload, decoded: Decoded): Promise<AcceptResult>;
}

export interface Receiver {
  /** Starts listening, and gives the URL of each protocol that it opened. */
  start(intake: Consumer): Promise<Readonly<Record<string, string>>>;
  /** Answers the requests under way, then closes. Safe to call after a start that failed. */
  stop(): Promise<void>;
}

export function defineReceiver<Schema extends z.ZodType>(definition: Definition<Receiver, Schema>) {
  return definition;
}
