import type { ExportRecord } from '../../component/exporter.js';
import type { Api } from '../../http/api.js';
import { asList, asNumber, dig } from '../../lib/json.js';
import { DELIVERED, postponed, rejected } from '../sending.js';
import type { LangfuseScore } from './score.js';

/** Posts a batch, and settles each score that the reply accounts for. */
type Route = (api: Api, records: readonly ExportRecord<LangfuseScore>[]) => Promise<void>;

const DAY_MS = 86_400_000;

/**
 * Langfuse skips an event whose id it has just seen, and orders a score's events by time. So each revision gets its own
 * id and a time one millisecond later. The time never crosses midnight, which would make it a different score.
 */
function eventOf({ timestamp, ...body }: LangfuseScore) {
  const later = (asNumber(body.metadata.revision) ?? 1) - 1;
  if (later === 0) return { id: body.id, type: 'score-create', timestamp, body };
  const first = Date.parse(timestamp);
  const time = Math.min(first + later, first - (first % DAY_MS) + DAY_MS - 1);
  return { id: `${body.id}-${later + 1}`, type: 'score-create', timestamp: new Date(time).toISOString(), body };
}

export const ROUTES = {
  /** This route always answers 207, with a result for each event. */
  async ingestion(api, records) {
    const batch = records.map(({ value }) => eventOf(value));
    const reply = await api.json('POST', '/ingestion', { batch }, { isRepeatable: true });
    const [successes, errors] = [asList(reply.successes), asList(reply.errors)];
    if (!successes && !errors) throw api.notTheApi();
    const stored = new Set(successes?.map((each) => dig(each, 'id')));
    const failed = new Map(errors?.map((each) => [dig(each, 'id'), each]));
    for (const [index, record] of records.entries()) {
      const id = batch[index]?.id;
      const error = failed.get(id);
      const status = asNumber(dig(error, 'status')) ?? 500;
      if (error === undefined)
        record.settle(stored.has(id) ? DELIVERED : postponed('Langfuse said nothing of the score'));
      else if (status >= 500 || status === 429)
        record.settle(postponed(`Langfuse answered status ${status} for the score`));
      else {
        const said = [dig(error, 'message'), dig(error, 'error')].filter(Boolean).map((each) => api.quote(each));
        record.settle(rejected(`Langfuse refused the score with status ${status}`, said.join(': ')));
      }
    }
  },

  /** This route does not say which scores it rejected, and Langfuse asks that such a batch is not resent automatically. */
  async scores(api, records) {
    const batch = records.map(({ value }) => value);
    const reply = await api.json('POST', '/scores', batch);
    const refused = asNumber(reply.rejected) ?? asList(reply.errors)?.length ?? 0;
    const reason = `Langfuse refused ${refused} of these ${records.length} scores without saying which, and has the others`;
    for (const record of records) record.settle(refused > 0 ? rejected(reason, api.quote(reply.errors)) : DELIVERED);
  },
} satisfies Record<string, Route>;
