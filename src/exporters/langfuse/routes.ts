import type { ExportRecord } from '../../component/exporter.js';
import type { Api } from '../../http/api.js';
import { asList, asNumber, dig } from '../../lib/json.js';
import { DELIVERED, postponed, rejected } from '../sending.js';
import type { LangfuseScore } from './score.js';

/** Posts a batch, and settles each score that the reply accounts for. */
type Route = (api: Api, items: readonly ExportRecord<LangfuseScore>[]) => Promise<void>;

const DAY_MS = 86_400_000;

/**
 * Langfuse skips an event whose id it has just seen, and orders a score's events by their time. So each revision has
 * an id of its own and is a millisecond later, though never on the next day, which would make it another score.
 */
function eventOf({ timestamp, ...body }: LangfuseScore) {
  const later = (asNumber(body.metadata.revision) ?? 1) - 1;
  if (later === 0) return { id: body.id, type: 'score-create', timestamp, body };
  const first = Date.parse(timestamp);
  const time = Math.min(first + later, first - (first % DAY_MS) + DAY_MS - 1);
  return { id: `${body.id}-${later + 1}`, type: 'score-create', timestamp: new Date(time).toISOString(), body };
}

export const ROUTES = {
  /** It answers 207 whatever happened. */
  async ingestion(api, items) {
    const batch = items.map(({ value: record }) => eventOf(record));
    const reply = await api.json('POST', '/ingestion', { batch }, { isRepeatable: true });
    const [successes, errors] = [asList(reply.successes), asList(reply.errors)];
    if (!successes && !errors) throw api.notTheApi();
    const stored = new Set(successes?.map((each) => dig(each, 'id')));
    const failed = new Map(errors?.map((each) => [dig(each, 'id'), each]));
    for (const [index, item] of items.entries()) {
      const id = batch[index]?.id;
      const error = failed.get(id);
      const status = asNumber(dig(error, 'status')) ?? 500;
      if (error === undefined)
        item.settle(stored.has(id) ? DELIVERED : postponed('Langfuse said nothing of the score'));
      else if (status >= 500 || status === 429)
        item.settle(postponed(`Langfuse answered status ${status} for the score`));
      else {
        const said = [dig(error, 'message'), dig(error, 'error')].filter(Boolean).map((each) => api.quote(each));
        item.settle(rejected(`Langfuse refused the score with status ${status}`, said.join(': ')));
      }
    }
  },

  /** It does not say which it refused, and asks that such a batch is not sent again unseen. */
  async scores(api, items) {
    const reply = await api.json(
      'POST',
      '/scores',
      items.map(({ value: record }) => record),
    );
    const refused = asNumber(reply.rejected) ?? asList(reply.errors)?.length ?? 0;
    const reason = `Langfuse refused ${refused} of these ${items.length} scores without saying which, and has the others`;
    for (const item of items) item.settle(refused > 0 ? rejected(reason, api.quote(reply.errors)) : DELIVERED);
  },
} satisfies Record<string, Route>;
