import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { ComponentContext } from '../../component/definition.js';
import { occasionalWarnings } from '../../component/host.js';
import type { Api } from '../../http/api.js';
import { textOf } from '../../http/request.js';
import { asNumber, dig, parseJson } from '../../lib/json.js';
import { rejectedIn, toProtobuf } from '../../otlp/write-protobuf.js';

export interface OtlpRoute {
  readonly api: Api;
  readonly path: string;
  readonly signal: 'traces' | 'logs';
  readonly encoding: 'protobuf' | 'json';
  readonly compression?: 'gzip' | 'none';
  readonly headers?: Readonly<Record<string, string>>;
}

/** Posts the resources of one OTLP request. */
export type OtlpPost = (resources: readonly object[]) => Promise<void>;

/** Gives how many spans or records the backend refused of a request that it took. */
export async function postOtlp(route: OtlpRoute, resources: readonly object[]): Promise<number> {
  const { api, path, signal, encoding, compression, headers } = route;
  const [field, count] =
    signal === 'traces' ? ['resourceSpans', 'rejectedSpans'] : ['resourceLogs', 'rejectedLogRecords'];
  const request = { [field]: resources };
  const body = encoding === 'json' ? JSON.stringify(request) : await toProtobuf(signal, request);
  const reply = await api.call('POST', path, {
    body: compression === 'gzip' ? await promisify(gzip)(body) : body,
    headers: {
      ...headers,
      'content-type': encoding === 'json' ? 'application/json' : 'application/x-protobuf',
      ...(compression === 'gzip' && { 'content-encoding': 'gzip' }),
    },
  });
  const type = String(reply.headers['content-type']);
  if (type.includes('html')) throw api.notTheApi();
  // A reply that cannot be read is a success all the same, and sending again would double the spans.
  return type.includes('protobuf')
    ? rejectedIn(reply.bytes).catch(() => 0)
    : (asNumber(dig(parseJson(textOf(reply)), 'partialSuccess', count)) ?? 0);
}

export function otlpPost(route: OtlpRoute, context: ComponentContext): OtlpPost {
  const warn = occasionalWarnings(context);
  const item = route.signal === 'traces' ? 'span' : 'record';
  return async (resources) => {
    const refused = await postOtlp(route, resources);
    if (refused <= 0) return;
    // OTLP does not say which they were, and forbids sending the request again.
    context.counters.add('dropped', { item, reason: 'refused_by_backend' }, refused);
    warn('refused', `Exporter ${context.id}: the backend took a request, but refused ${refused} ${item}(s) of it`);
  };
}
