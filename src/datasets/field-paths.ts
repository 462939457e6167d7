import { type Fields, structured } from '../lib/json.js';
import { fieldName } from './names.js';

type Choosable = 'input' | 'output' | 'context';

/** Where the user says that each is: a field's name, or a path such as `data.turns.0.text`. */
export type FieldPaths = Readonly<Partial<Record<Choosable, string>>>;

/** A field that is present here is not looked for under its usual names, even when it has no value. */
export type FieldOverrides = Readonly<Partial<Record<Choosable, unknown>>>;

/** Undefined only when there is no such field. A name may have dots of its own, and a cell may hold JSON. */
export function valueAt(holder: unknown, path: string): unknown {
  const fields = structured(holder);
  if (typeof fields !== 'object' || fields === null) return undefined;
  if (Object.hasOwn(fields, path)) return (fields as Fields)[path];
  const wanted = fieldName(path);
  for (const [key, value] of Object.entries(fields)) {
    const name = fieldName(key);
    if (name === wanted) return value;
    const found = wanted.startsWith(`${name}.`) ? valueAt(value, wanted.slice(name.length + 1)) : undefined;
    if (found !== undefined) return found;
  }
  return undefined;
}

/** The record without the fields that were chosen whole, which would otherwise be read a second time. */
export function withoutOverridden(record: Fields, paths: FieldPaths): Fields {
  const overrides = Object.values(paths).map(fieldName);
  return Object.fromEntries(Object.entries(record).filter(([key]) => !overrides.includes(fieldName(key))));
}
