import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { ComponentContext } from '../../component/definition.js';
import { occasionalWarnings } from '../../component/host.js';
import { type Api, ApiError } from '../../http/api.js';
import { type Reply, textOf } from '../../http/request.js';
import { asNumber, dig, parseJson } from '../../lib/json.js';
import { readJsonRequest } from '../../otlp/json.js';
import { rejectedIn, resultsToProtobuf, spansToProtobuf } from '../../otlp/write-protobuf.js';

export interface OtlpRoute {
  readonly api: Api;
  readonly path: string;
  readonly signal: 'traces' | 'logs';
  readonly encoding: 'protobuf' | 'json';
  readonly compression?: 'gzip' | 'none';
  readonly headers?: Readonly<Record<string, string>>;
}

/** Posts one OTLP request, given its `resourceSpans` or `resourceLogs` in OTLP/JSON. */
export type OtlpPost = (resources: readonly object[]) => Promise<void>;

/** Returns how many spans or log records the backend rejected in a partial success. */
export async function postOtlp(route: OtlpRoute, resources: readonly object[]): Promise<number> {
  const { api, path, signal, encoding, compression, headers } = route;
  const body = await encodeRequest(route, resources);
  const reply = await api.call('POST', path, {
    body: compression === 'gzip' ? await promisify(gzip)(body) : body,
    headers: {
      ...headers,
      'content-type': encoding === 'json' ? 'application/json' : 'application/x-protobuf',
      ...(compression === 'gzip' && { 'content-encoding': 'gzip' }),
    },
  });
  if (String(reply.headers['content-type']).includes('html')) throw api.notTheApi();
  return countRejected(reply, signal);
}

async function encodeRequest(
  { signal, encoding }: OtlpRoute,
  resources: readonly object[],
): Promise<string | Uint8Array> {
  const request = signal === 'traces' ? { resourceSpans: resources } : { resourceLogs: resources };
  if (encoding === 'json') return JSON.stringify(request);
  if (signal === 'logs') return resultsToProtobuf(resources);
  const { spans, rejected, message } = readJsonRequest(request, signal);
  if (rejected > 0) throw new ApiError(`a span is not valid OTLP: ${message}`, 'rejected');
  return spansToProtobuf(spans);
}

function countRejected(reply: Reply, signal: OtlpRoute['signal']): number {
  if (!String(reply.headers['content-type']).includes('protobuf')) {
    const field = signal === 'traces' ? 'rejectedSpans' : 'rejectedLogRecords';
    return asNumber(dig(parseJson(textOf(reply)), 'partialSuccess', field)) ?? 0;
  }
  try {
    return rejectedIn(reply.bytes);
  } catch {
    // The status said success, so sending the request again would duplicate its spans.
    return 0;
  }
}

/** Returns a function that posts to the route, and counts and logs what a partial success rejects. */
export function otlpPost(route: OtlpRoute, context: ComponentContext): OtlpPost {
  const warn = occasionalWarnings(context);
  const item = route.signal === 'traces' ? 'span' : 'record';
  return async (resources) => {
    const rejected = await postOtlp(route, resources);
    if (rejected <= 0) return;
    // OTLP does not say which items were rejected, and forbids sending the request again.
    context.counters.add('dropped', { item, reason: 'refused_by_backend' }, rejected);
    warn(
      'rejected',
      `Exporter ${context.id}: the backend accepted a request, but rejected ${rejected} ${item}(s) in it`,
    );
  };
}
