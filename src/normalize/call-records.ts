import { hash } from 'node:crypto';
import { memoize } from '../lib/memo.js';
import type { Attributes } from '../model/attributes.js';
import type { CallRecord } from '../model/call-record.js';
import { nameForms } from '../pricing/model-names.js';
import type { TraceFacts } from './analysis.js';
import type { Charge } from './cost.js';

/** The resource attributes that tell processes apart. Others may differ between two tracer providers of one process. */
const PROCESS_KEYS = [
  'service.name',
  'service.namespace',
  'service.version',
  'service.instance.id',
  'deployment.environment',
  'deployment.environment.name',
  'host.id',
  'host.name',
  'container.id',
  'k8s.pod.uid',
  'k8s.pod.name',
  'faas.instance',
  'process.pid',
];
/** Only the start of a reply is compared, because a limit on attributes may have cut off the rest. */
const REPLY_CHARACTERS = 32;

const digest = memoize((text) => hash('sha256', text, 'base64url').slice(0, 12));
const processes = new WeakMap<Attributes, string>();
/** Most calls have one span, and their records share this list. */
const onlyScope = memoize((scope) => [scope], 1000);
const modelHash = memoize((model) => hashOf(nameForms(model).at(-1)), 1000);

function processOf(resource: Attributes): string {
  let process = processes.get(resource);
  if (process === undefined) {
    process = digest(PROCESS_KEYS.map((key) => resource.text(key)).join('\n'));
    processes.set(resource, process);
  }
  return process;
}

/** FNV-1a, cut to 30 bits so that V8 holds it without an allocation. */
function hashOf(text: string | null | undefined): number | undefined {
  if (!text) return undefined;
  let value = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) value = Math.imul(value ^ text.charCodeAt(at), 0x01000193);
  return value >>> 2;
}

function replyHash(text: string): number | undefined {
  const start = text.trimStart().slice(0, REPLY_CHARACTERS).trimEnd();
  // OpenInference writes this in place of content that it is told to hide.
  return start === '__REDACTED__' ? undefined : hashOf(start);
}

const milliseconds = (nanoseconds: bigint) => Number(nanoseconds / 1_000_000n);

export function recordOf(charge: Charge, { trace, identity }: TraceFacts): CallRecord {
  const { call, isTotal, isChat, model, tokens, nanodollars, lacksUsage, lacksPrice } = charge;
  const { spans, requestModel } = call;
  const { origin } = call.outermost.span;
  const isComparable = !isTotal && call.start !== 0n && call.end >= call.start;
  return {
    traceId: trace.id,
    spanIds: spans.map(({ span }) => span.spanId),
    process: isComparable ? processOf(origin.resource) : undefined,
    scopes: spans.length === 1 ? onlyScope(origin.scope) : spans.map(({ span }) => span.origin.scope),
    start: milliseconds(call.start),
    end: milliseconds(call.end),
    failed: call.failed,
    model,
    responseModel: model === undefined ? undefined : modelHash(model),
    requestModel: requestModel === undefined ? undefined : modelHash(requestModel),
    responseId: hashOf(call.responseId),
    reply: isComparable ? replyHash(call.text) : undefined,
    session: hashOf(identity.session_id),
    user: hashOf(identity.user_id),
    input: tokens?.input,
    output: tokens?.output,
    cacheRead: tokens?.cacheRead || undefined,
    cacheWrite: tokens?.cacheWrite || undefined,
    reasoning: tokens?.reasoning || undefined,
    isTotal: isTotal || undefined,
    isCostOnly: !isChat || undefined,
    lacksUsage: lacksUsage || undefined,
    isUnpriced: lacksPrice || undefined,
    nanodollars,
  };
}
