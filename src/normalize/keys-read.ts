import { toText } from '../lib/json.js';
import { Attributes, type AttributeValue } from '../model/attributes.js';
import type { SpanData, SpanFacts } from './convention.js';
import { eventName } from './log-events.js';
import type { Observation } from './observation.js';

interface Read {
  readonly key: string;
  readonly value: AttributeValue;
}

const MAX_KEYS = 8;

/** Returns the attribute keys that gave a span's fact. It runs the readers again, and records what they read. */
export function keysOfFact(span: Observation, name: keyof SpanFacts): string[] {
  for (const reader of span.readersOf(name)) {
    const reads: Read[] = [];
    const fact = reader(recording(span, reads));
    if (fact != null)
      return [...new Set(supplying(reads, name, fact).map(({ key }) => shortened(key)))].slice(0, MAX_KEYS);
  }
  return [];
}

function recording(span: Observation, reads: Read[]): SpanData {
  const watch = (attributes: Attributes, prefix = '') =>
    new Attributes(
      attributes.keys,
      {
        isUnclosed: (index) => attributes.isUnclosed(index),
        at(index) {
          const value = attributes.at(index);
          reads.push({ key: prefix + attributes.keys[index], value });
          return value;
        },
      },
      0,
    );
  const watchEvent = <Event extends SpanData['events'][number]>(event: Event): Event => ({
    ...event,
    attributes: watch(event.attributes, `${eventName(event)}: `),
    get body() {
      if (event.body != null) reads.push({ key: `${eventName(event)}: body`, value: event.body });
      return event.body;
    },
  });
  const { role, parent, events, traceLogs } = span;
  const watched = {
    attributes: watch(span.attributes),
    events: events.map(watchEvent),
    traceLogs: traceLogs.map(watchEvent),
  };
  return { span: span.span, role, parent, ...watched };
}

/** A reader also reads attributes only to decide where to look, such as a span's kind or a MIME type. */
const SELECTOR =
  /(kind|type|event\.name|operation\.name|operationId|tool\.name|tool_use_id|finish_reasons?|response\.id|count)$/i;

function supplying(reads: readonly Read[], name: keyof SpanFacts, fact: unknown): readonly Read[] {
  const counts = name === 'usage' ? reads.filter(({ key }) => /usage|token|metrics/i.test(key)) : [];
  if (counts.length > 0) return counts;
  const exact = typeof fact === 'string' ? reads.findLast(({ value }) => toText(value).includes(fact)) : undefined;
  return exact ? [exact] : reads.filter(({ key }) => !SELECTOR.test(key));
}

const shortened = (key: string) => key.replace(/\.\d+(\..*)?$/s, '.*');
