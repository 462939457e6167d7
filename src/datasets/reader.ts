import { statSync } from 'node:fs';
import type { Adapter } from '../component/format.js';
import { codeOf, describeReadError, messageOf } from '../lib/errors.js';
import { type Fields, isFields } from '../lib/json.js';
import type { Row } from '../model/row.js';
import type { ParsedRequest } from '../otlp/request.js';
import { readMessage } from '../payloads/message.js';
import { type FieldPaths, valueAt, withoutOverridden } from './field-paths.js';
import { syntaxOf } from './files/index.js';
import type { FileRecord, SourceFile } from './files/syntax.js';
import { readWhole } from './files/text.js';
import type { Format, FormatReader, FormatResult } from './formats/format.js';
import { formats } from './formats/index.js';
import type { ResolvedReadOptions } from './read-options.js';
import { revisionOf } from './revisions.js';
import { readRow } from './row.js';

export type ReadItem = { readonly place: string } & (
  | { readonly row: Row; readonly revision?: number }
  | { readonly telemetry: ParsedRequest }
  | { readonly problem: string; readonly isUnreadable?: true }
  | { readonly note: string }
);

/** A record goes to this adapter, or to a plug-in's format that matches it, or to none if an adapter has made it. */
type AdapterChoice = Adapter | 'detect' | 'none';

/** Makes one pass over some files, turning each record into rows or spans with the first format that matches. */
export class DatasetReader {
  readonly #reading: ResolvedReadOptions;
  readonly #paths: FieldPaths;
  readonly #formats: readonly { format: Format; reader: FormatReader }[];
  readonly #defaultId: (number: number) => string;
  #rows = 0;
  /** For each field, the number of rows that had no value at the user's path. */
  readonly #missing = new Map<string, number>();

  /** `defaultId` names a row that has no id, given its number among the rows of all files. */
  constructor(reading: ResolvedReadOptions = {}, defaultId = (number: number) => `row-${number}`) {
    const { format, fields = {} } = reading;
    this.#reading = reading;
    this.#paths = fields;
    this.#defaultId = defaultId;
    this.#formats = formats
      .filter(({ names }) => format === undefined || names.length === 0 || names.includes(format))
      .map((each) => ({ format: each, reader: each.createReader() }));
  }

  *read(source: SourceFile): Iterable<ReadItem> {
    const { name } = source;
    const ignored = new Map<string, number>();
    const { formats: added = [] } = this.#reading;
    const hasExtension = (extension: string) => source.path.toLowerCase().endsWith(extension.toLowerCase());
    const adapter = this.#reading.adapter ?? added.find(({ extensions }) => extensions?.some(hasExtension));
    let isEmpty = true;
    try {
      for (const record of this.#records(source, adapter)) {
        isEmpty = false;
        if (!('value' in record)) yield record;
        else
          for (const item of this.#expand(record.value, record.place, adapter ?? 'detect')) {
            if ('ignored' in item) ignored.set(item.ignored, (ignored.get(item.ignored) ?? 0) + 1);
            else yield item;
          }
      }
      if (isEmpty) yield { place: name, note: 'it holds no records' };
    } catch (error) {
      const isBinary = codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA';
      const advice = '. Save a workbook as "CSV UTF-8", unpack what is compressed, and name OTLP protobuf *.pb';
      yield { place: name, problem: describeReadError(error) + (isBinary ? advice : ''), isUnreadable: true };
    }
    for (const [what, count] of ignored) yield { place: name, note: `${what} are left out: ${count}` };
  }

  /** Call this after the last file. Yields what formats joined from several records, then reports unused paths. */
  *finish(): Iterable<ReadItem> {
    for (const { reader } of this.#formats) {
      for (const { place, build } of reader.finish?.() ?? [])
        for (const item of this.#toItems(() => [build()], {}, place)) if (!('ignored' in item)) yield item;
    }
    for (const field of Object.keys(this.#paths)) {
      const [place, missing] = [`--${field}-field`, this.#missing.get(field) ?? 0];
      if (this.#rows === 0) yield { place, note: "this is for rows. For spans, set normalize's fields in the config" };
      else if (missing === this.#rows) yield { place, problem: 'no record has a field of that name' };
      else if (missing > 0) yield { place, note: `${missing} of ${this.#rows} rows have no value there` };
    }
  }

  *#records(source: SourceFile, adapter: Adapter | undefined): Iterable<FileRecord> {
    const { syntax = syntaxOf(source.path) } = this.#reading;
    const stats = statSync(source.path);
    if (!stats.isFile() && !stats.isDirectory())
      throw new Error('this is not a regular file, and it must be read twice. Save it first');
    if (!adapter?.parse) return yield* syntax.read({ ...source, columns: Object.values(this.#paths) });
    let number = 0;
    for (const value of adapter.parse(readWhole(source))) yield { place: `${source.name} (record ${++number})`, value };
  }

  *#expand(value: unknown, place: string, choice: AdapterChoice): Iterable<ReadItem | { ignored: string }> {
    if (Array.isArray(value)) {
      const isConversation = value.length > 0 && readMessage(value[0]) !== undefined;
      if (isConversation && typeof choice === 'string') return yield* this.#expand({ messages: value }, place, choice);
      for (const [index, item] of value.entries()) yield* this.#expand(item, `${place} (item ${index + 1})`, choice);
    } else if (!isFields(value)) yield { place, problem: 'expected an object with named fields' };
    else yield* this.#toItems(() => this.#adapt(value, choice) ?? this.#match(value, place), value, place, choice);
  }

  /** Returns undefined if no adapter applies to the record. */
  #adapt(record: Fields, choice: AdapterChoice): (FormatResult & { isAdapted?: true })[] | undefined {
    const adapter = choice === 'detect' ? this.#reading.formats?.find((each) => each.matches?.(record)) : choice;
    if (!adapter || adapter === 'none') return undefined;
    const given = adapter.read(record);
    if (given instanceof Promise) throw new Error('the adapter must return its result directly, not as a promise');
    const records = [given ?? []].flat();
    return [
      records.length > 0 ? { records, isAdapted: true } : { ignored: 'records for which the adapter gave nothing' },
    ];
  }

  #match(record: Fields, place: string): Iterable<FormatResult> {
    const requested = this.#reading.format;
    // A record with a field that the user named is never unpacked as a container of other records.
    const hasNamedFields = Object.values(this.#paths).some((path) => valueAt(record, path) !== undefined);
    const found = this.#formats.find(
      ({ format }) => !(hasNamedFields && format.names.length === 0) && format.matches(record, requested !== undefined),
    );
    if (!found) throw new Error(`this is not a record of the format ${requested}. Omit --format to detect the format`);
    return found.reader.read(record, place);
  }

  *#toItems(
    find: () => Iterable<FormatResult>,
    record: Fields,
    place: string,
    choice: AdapterChoice = 'none',
  ): Iterable<ReadItem | { ignored: string }> {
    try {
      for (const found of find()) {
        if ('row' in found) yield { place, ...this.#revisedRow(found.row, found.source ?? record) };
        else if ('records' in found) {
          const nested = found.records.length === 1 ? found.records[0] : found.records;
          yield* this.#expand(nested, place, 'isAdapted' in found ? 'none' : choice);
        } else yield { ...found, place };
      }
    } catch (error) {
      yield { place, problem: messageOf(error) };
    }
  }

  #revisedRow(record: Fields, source: Fields): { row: Row; revision?: number } {
    const revision = revisionOf(record);
    if (revision === undefined) return { row: this.#row(record, source) };
    const { revision: _, ...fields } = record;
    return { row: this.#row(fields, source), revision };
  }

  #row(record: Fields, source: Fields): Row {
    const id = this.#defaultId(++this.#rows);
    const paths = Object.entries(this.#paths);
    if (paths.length === 0) return readRow(record, id);
    const overrides = paths.map(([field, path]) => [field, valueAt(source, path)] as const);
    for (const [field, value] of overrides)
      if (value == null) this.#missing.set(field, (this.#missing.get(field) ?? 0) + 1);
    return readRow(withoutOverridden(record, this.#paths), id, Object.fromEntries(overrides));
  }
}
