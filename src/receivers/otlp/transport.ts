import type { Endpoint } from '../../component/settings.js';
import type { CorsSettings } from './cors.js';

export interface TransportOptions {
  readonly endpoint: Endpoint;
  readonly tls: { readonly cert: Buffer; readonly key: Buffer } | undefined;
  readonly cors?: CorsSettings | undefined;
}

export interface Transport {
  readonly port: number;
  close(): Promise<void>;
}

export const UPLOAD_TIMEOUT_MS = 60_000;

/** How long requests in flight may take to finish at shutdown. Senders retry any request that is cut off. */
const CLOSE_GRACE_MS = 3000;

export function closeGracefully(closing: Promise<void>, cutOff: () => void): Promise<void> {
  const timer = setTimeout(cutOff, CLOSE_GRACE_MS);
  return closing.finally(() => clearTimeout(timer));
}
