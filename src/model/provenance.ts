import { stringifyJson } from '../lib/exact-json.js';

/** Where a row's fields came from. It names spans and attributes, and holds none of their values. */
export interface Provenance {
  readonly sources: readonly FieldSource[];
  /** The attributes that seem to hold a field which the row lacks, the likeliest first. */
  readonly unread: readonly UnreadAttribute[];
}

export interface FieldSource {
  /** A field of the row, such as `output`. A list has a source for each of its first items. */
  readonly field: string;
  readonly span_id: string;
  readonly span_name: string;
  /** Attribute keys. An event's attribute is written `event name: key`, and `.*` stands for a flattened list. */
  readonly attributes: readonly string[];
  /** What else decided the value, such as where a price came from. */
  readonly note?: string | undefined;
}

export interface UnreadAttribute {
  /** The entry of `normalize.fields` that would read it. */
  readonly field: string;
  readonly key: string;
  readonly span_id: string;
  readonly span_name: string;
}

/** Returns each field's likeliest key, written as a YAML entry. A key is quoted unless it is plain text in YAML. */
export function fieldEntries(unread: readonly UnreadAttribute[]): string[] {
  const best = unread.filter(({ field }, index) => unread.findIndex((each) => each.field === field) === index);
  return best.map(({ field, key }) => `${field}: ${/^[a-z][a-z\d]*[._][\w.-]+$/i.test(key) ? key : quoted(key)}`);
}

/** The config substitutes `${…}`, in which a doubled dollar sign is a literal one. */
const quoted = (key: string) => stringifyJson(key).replaceAll('${', '$$$${');

/** Returns the lines of config that make evalcol read the attributes, or null if there are none. */
export function configFor(unread: readonly UnreadAttribute[]): string | null {
  const entries = fieldEntries(unread).map((entry) => `      ${entry}`);
  return entries.length === 0 ? null : ['processors:', '  normalize:', '    fields:', ...entries].join('\n');
}
