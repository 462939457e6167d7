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
  /** The size of the decompressed body. The spans keep that much memory alive. */
  readonly bytes: number;
}

export type AcceptResult =
  /** The request is durable. `rejected` counts the items that are over a limit, and sending them again will not help. */
  | { readonly status: 'accepted'; readonly rejected: number; readonly reason?: string }
  /** The request was not stored, and the sender should try again. */
  | { readonly status: 'busy'; readonly reason: string };

/** Where a receiver hands over its requests. */
export interface Consumer {
  /** Returns a reason while every request is being refused, so that a receiver which pulls can pause. */
  refusal(): string | undefined;
  /** Never rejects. Settles only when the payload is on disk, or is known not to be. */
  accept(payload: Payload, decoded: Decoded): Promise<AcceptResult>;
  /**
   * Records that the receiver has refused a request without calling `accept`, so that the traces which it touches cannot
   * pass. If it could not be decoded, those are all open traces. Never rejects.
   */
  noteRefused(decoded?: Telemetry): Promise<void>;
}

export interface Receiver {
  /** Starts listening, and returns the URL of each protocol that it opened. */
  start(consumer: Consumer): Promise<Readonly<Record<string, string>>>;
  /** Answers the requests in flight, then closes. Safe to call after a start that failed. */
  stop(): Promise<void>;
}

export function defineReceiver<Schema extends z.ZodType>(definition: Definition<Receiver, Schema>) {
  return definition;
}
