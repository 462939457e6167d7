import { SetupError } from '../../lib/errors.js';
import { type Fields, isFields } from '../../lib/json.js';
import type { LangSmithClient } from '../../platforms/langsmith/client.js';
import { LANGSMITH_LISTINGS as LISTINGS } from '../../platforms/langsmith/listings.js';
import type { Given, Platform, Verb } from './commands.js';

function list(name: 'datasets' | 'feedback' | 'queues'): Verb<LangSmithClient> {
  return {
    usage: `${name} list`,
    summary: 'all that match, as JSONL',
    listing: LISTINGS[name],
    run: (client, { query }) => client[name](query),
  };
}

/** The route takes only an id, and people know the name. */
async function* examples(client: LangSmithClient, { query }: Given): AsyncIterable<Fields> {
  const { dataset } = query;
  if (typeof dataset !== 'string' || /^[\da-f-]{36}$/i.test(dataset)) return yield* client.examples(query);
  // Made first only so that a wrong flag is refused before any request.
  client.examples(query);
  const found = await client.findDataset(dataset);
  if (!found) throw new SetupError(`LangSmith has no dataset named "${dataset}"`);
  yield* client.examples({ ...query, dataset: found.id });
}

/** A token's record may hold the token under any name, so text is shown only under names that are known to be harmless. */
function masked<Value>(value: Value, name = ''): Value {
  if (Array.isArray(value)) return value.map((each) => masked(each, name)) as Value;
  if (isFields(value))
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, masked(each, key)])) as Value;
  const isHarmless = /(^|_)(id|name|label|type|provider|status|scopes?|at|by)$/.test(name);
  return typeof value === 'string' && value !== '' && !isHarmless ? ('[secret]' as Value) : value;
}

async function createFeedback(client: LangSmithClient, { body }: Given): Promise<Fields> {
  const created = await client.createFeedback(body);
  if (body.id == null || created.id !== undefined) return created;
  throw new SetupError('LangSmith has feedback with this id already. To change it, use "feedback update"');
}

async function* allMasked(records: AsyncIterable<Fields>): AsyncIterable<Fields> {
  for await (const record of records) yield masked(record);
}

const kindOf = ({ query }: Given) => ({ fleet: query.fleet === true });

export const langsmith: Platform<LangSmithClient> = {
  name: 'langsmith',
  summary: "read and change LangSmith's datasets, feedback and review queues",
  connect: async (flags) => (await import('./clients.js')).langSmithClient(flags),
  nouns: {
    datasets: 'datasets',
    examples: 'what is in a dataset',
    feedback: 'scores on runs and threads',
    queues: 'annotation queues',
    'queue-items': 'what is in a queue',
    connections: "which OAuth tokens a hosted agent may use. Add --fleet for one of Fleet's",
    tokens: "Fleet's OAuth tokens. Their values are never printed",
  },
  verbs: [
    list('datasets'),
    { usage: 'datasets get <id>', summary: 'show one', run: (client, { ids: [id] }) => client.dataset(id) },
    { usage: 'datasets create <json>', summary: 'add one', run: (client, { body }) => client.createDataset(body) },

    {
      usage: 'examples list',
      summary: 'those of a --dataset, by name or id, pinned by --as-of',
      listing: LISTINGS.examples,
      run: examples,
    },
    {
      usage: 'examples get <id>',
      summary: 'show one',
      flags: ['as_of'],
      run: (client, { ids: [id], query }) => client.example(id, query),
    },
    { usage: 'examples create <json>', summary: 'add one', run: (client, { body }) => client.createExample(body) },
    {
      usage: 'examples update <id> <json>',
      summary: 'change the fields given',
      run: (client, { ids: [id], body }) => client.updateExample(id, body),
    },
    { usage: 'examples delete <id>', summary: 'delete one', run: (client, { ids: [id] }) => client.deleteExample(id) },

    list('feedback'),
    { usage: 'feedback get <id>', summary: 'show one', run: (client, { ids: [id] }) => client.getFeedback(id) },
    {
      usage: 'feedback create <json>',
      summary: "add one, with the project's id as session_id. Retention is extended only if it says so",
      run: createFeedback,
    },
    {
      usage: 'feedback update <id> <json>',
      summary: 'change the fields given',
      run: (client, { ids: [id], body }) => client.updateFeedback(id, body),
    },
    { usage: 'feedback delete <id>', summary: 'delete one', run: (client, { ids: [id] }) => client.deleteFeedback(id) },

    list('queues'),
    { usage: 'queues get <id>', summary: 'show one', run: (client, { ids: [id] }) => client.queue(id) },
    { usage: 'queues create <json>', summary: 'add one', run: (client, { body }) => client.createQueue(body) },
    {
      usage: 'queues update <id> <json>',
      summary: 'change the fields given',
      run: (client, { ids: [id], body }) => client.updateQueue(id, body),
    },
    { usage: 'queues delete <id>', summary: 'delete one', run: (client, { ids: [id] }) => client.deleteQueue(id) },

    {
      usage: 'queue-items list <queue-id>',
      summary: 'all of them, or those of one --status',
      listing: LISTINGS.queueItems,
      run: (client, { ids: [queue], query }) => client.queueItems.list(queue, query),
    },
    {
      usage: 'queue-items add <queue-id> <json>',
      summary: 'add an item_type RUN with its run_id, or a THREAD with its thread_id, and its project_id',
      run: (client, { ids: [queue], body }) => client.queueItems.add(queue, [body]),
    },
    {
      usage: 'queue-items remove <queue-id> <item-id>',
      summary: "take one out, by its own id and not its run's",
      run: (client, { ids: [queue, item] }) => client.queueItems.remove(queue, item),
    },

    {
      usage: 'connections list <agent-id>',
      summary: 'all of them',
      switches: ['fleet'],
      run: ({ agents }, given) => allMasked(agents.connections(given.ids[0], kindOf(given))),
    },
    {
      usage: 'connections create <agent-id> <token-id>',
      summary: 'let the agent use a token',
      switches: ['fleet'],
      run: ({ agents }, given) => agents.connect(given.ids[0], given.ids[1], kindOf(given)).then(masked),
    },
    {
      usage: 'connections delete <agent-id> <connection-id>',
      summary: 'undo that',
      switches: ['fleet'],
      run: ({ agents }, given) => agents.disconnect(given.ids[0], given.ids[1], kindOf(given)).then(masked),
    },

    {
      usage: 'tokens list',
      summary: 'all of them',
      listing: LISTINGS.tokens,
      run: ({ agents }, { query }) => allMasked(agents.tokens(query)),
    },
    {
      usage: 'tokens update <id> <json>',
      summary: 'change the fields given',
      run: ({ agents }, { ids: [id], body }) => agents.updateToken(id, body).then(masked),
    },
    {
      usage: 'tokens delete <id>',
      summary: 'revoke one',
      run: ({ agents }, { ids: [id] }) => agents.deleteToken(id).then(masked),
    },
  ],
};
