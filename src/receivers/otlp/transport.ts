import type { Endpoint } from '../../component/settings.js';

export interface TransportOptions {
  readonly endpoint: Endpoint;
  readonly tls: { readonly cert: Buffer; readonly key: Buffer } | undefined;
}

export interface Transport {
  readonly port: number;
  close(): Promise<void>;
}

/** How long requests under way may take to finish at shutdown. Their senders retry whatever is cut off. */
export const CLOSE_GRACE_MS = 3000;
