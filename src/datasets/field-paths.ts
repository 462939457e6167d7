import { type Fields, structured } from '../lib/json.js';
import { fieldName } from './names.js';

type Choosable = 'input' | 'output' | 'context';

/** The values of `--input-field` and similar flags. Each is a field name or a path such as `data.turns.0.text`. */
export type FieldPaths = Readonly<Partial<Record<Choosable, string>>>;

/** The values found at those paths. A key here disables the field's usual names, even if its value is undefined. */
export type FieldOverrides = Readonly<Partial<Record<Choosable, unknown>>>;

/** Returns undefined only if the field is absent. A field name may contain dots, and a step may be JSON text. */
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

/** Removes the top-level fields that a path names, which would otherwise be read a second time. */
export function withoutOverridden(record: Fields, paths: FieldPaths): Fields {
  const overrides = Object.values(paths).map(fieldName);
  return Object.fromEntries(Object.entries(record).filter(([key]) => !overrides.includes(fieldName(key))));
}
