import type { History } from './history.js';
import { decodeNote, type EvaluatorNote, ID_LENGTH, isFirstNote, latestEvaluatorNotes, type Summary } from './notes.js';

export interface Query {
  /** Only traces that this evaluator failed. `*` stands for any evaluator. */
  readonly failing?: string | undefined;
  readonly service?: string | undefined;
  readonly session?: string | undefined;
  readonly limit: number;
  /** Where to continue, as `<page>-<line>`. */
  readonly cursor?: string | undefined;
}

export interface Found {
  readonly id: string;
  readonly at: number;
  readonly summary: Summary;
  readonly verdicts: readonly EvaluatorNote[];
  /** A search with this cursor begins with this trace. */
  readonly cursor: string;
}

export interface Results {
  readonly found: Found[];
  readonly cursor: string | null;
}

/** The traces that match, newest first. */
export async function search(history: Pick<History, 'pages' | 'notesOn'>, query: Query): Promise<Results> {
  const { failing, service, session, limit } = query;
  const [fromPage = Infinity, fromLine = 0] = query.cursor?.split('-').map(Number) ?? [];
  const needles = [service, session].flatMap((text) => (text === undefined ? [] : JSON.stringify(text)));
  const failure = failing === undefined ? '' : `${failing === '*' ? '' : JSON.stringify(failing)},"failed"`;
  const matches = ({ summary, verdicts }: Found) =>
    (service === undefined || summary.service === service) &&
    (session === undefined || summary.session === session) &&
    (failing === undefined ||
      verdicts.some(([name, outcome]) => outcome === 'failed' && (failing === '*' || name === failing)));

  const found: Found[] = [];
  /** The later notes of traces whose first note has not been reached yet, by trace id and oldest first. */
  const later = new Map<string, string[]>();
  /** The traces whose older notes are of earlier revisions. */
  const revised = new Set<string>();
  for await (const { sequence, value } of history.pages()) {
    for (const [index, line] of value.toString().split('\n').reverse().entries()) {
      const id = line.slice(0, ID_LENGTH);
      const following = later.get(id) ?? [];
      const isSuperseded = revised.has(id);
      if (!isFirstNote(line)) {
        if (!isSuperseded) later.set(id, [line, ...following]);
        continue;
      }
      later.delete(id);
      if (line.includes('"revision":') && decodeNote(line).summary?.revision) revised.add(id);
      else revised.delete(id);
      if (isSuperseded) continue;
      if (sequence > fromPage || (sequence === fromPage && index < fromLine)) continue;
      const lines = [line, ...following];
      // A revision that lacks the earlier spans does not repeat the earlier failures, which still stand.
      const isPartial = line.includes('"spans_expired"');
      if (!needles.every((needle) => line.includes(needle))) continue;
      if (!isPartial && !lines.some((each) => each.includes(failure))) continue;
      const notes = isPartial ? await history.notesOn(id) : lines.map(decodeNote);
      const { at, summary } = decodeNote(line);
      const trace = summary && {
        id,
        at,
        summary,
        verdicts: latestEvaluatorNotes(notes),
        cursor: `${sequence}-${index}`,
      };
      if (!trace || !matches(trace)) continue;
      if (found.length === limit) return { found, cursor: trace.cursor };
      found.push(trace);
    }
  }
  return { found, cursor: null };
}
