import { SetupError } from '../../lib/errors.js';
import { type Fields, isFields } from '../../lib/json.js';
import type { LangSmithClient } from '../../platforms/langsmith/client.js';
import { LANGSMITH_LISTINGS as LISTINGS } from '../../platforms/langsmith/listings.js';
import type { Platform, Verb, VerbInput } from './commands.js';

function list(name: 'datasets' | 'feedback' | 'queues'): Verb<LangSmithClient> {
  return {
    usage: `${name} list`,
    summary: 'list all that match the filters, as JSONL',
    listing: LISTINGS[name],
    run: (client, { query }) => client[name](query),
  };
}

/** Also accepts a dataset's name, although the API takes only its id. */
async function* examples(client: LangSmithClient, { query }: VerbInput): AsyncIterable<Fields> {
  const { dataset } = query;
  if (typeof dataset !== 'string' || /^[\da-f-]{36}$/i.test(dataset)) return yield* client.examples(query);
  // This call sends nothing. It validates the flags before the dataset is looked up.
  client.examples(query);
  const found = await client.findDataset(dataset);
  if (!found) throw new SetupError(`LangSmith has no dataset named "${dataset}"`);
  yield* client.examples({ ...query, dataset: found.id });
}

/** A token's record may hold the secret in any field, so text is shown only in fields that are known to be harmless. */
function masked<Value>(value: Value, name = ''): Value {
  if (Array.isArray(value)) return value.map((each) => masked(each, name)) as Value;
  if (isFields(value))
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, masked(each, key)])) as Value;
  const isHarmless = /(^|_)(id|name|label|type|provider|status|scopes?|at|by)$/.test(name);
  return typeof value === 'string' && value !== '' && !isHarmless ? ('[secret]' as Value) : value;
}

async function createFeedback(client: LangSmithClient, { body }: VerbInput): Promise<Fields> {
  const created = await client.createFeedback(body);
  if (body.id == null || created.id !== undefined) return created;
  throw new SetupError('LangSmith has feedback with this id already. To change it, use "feedback update"');
}

async function* allMasked(records: AsyncIterable<Fields>): AsyncIterable<Fields> {
  for await (const record of records) yield masked(record);
}

const kindOf = ({ query }: VerbInput) => ({ fleet: query.fleet === true });

export const langsmith: Platform<LangSmithClient> = {
  name: 'langsmith',
  summary: "read and change LangSmith's datasets, feedback and review queues",
  connect: async (flags) => (await import('./clients.js')).langSmithClient(flags),
  nouns: {
    datasets: 'manage datasets',
    examples: 'manage the examples in a dataset',
    feedback: 'manage feedback: the scores on runs and threads',
    queues: 'manage annotation queues',
    'queue-items': 'manage the items in an annotation queue',
    connections: 'manage which OAuth tokens a hosted agent may use. Add --fleet for a Fleet agent',
    tokens: "manage Fleet's OAuth tokens. Their values are never printed",
  },
  verbs: [
    list('datasets'),
    { usage: 'datasets get <id>', summary: 'show one', run: (client, { ids: [id] }) => client.dataset(id) },
    { usage: 'datasets create <json>', summary: 'add one', run: (client, { body }) => client.createDataset(body) },

    {
      usage: 'examples list',
      summary: 'list the examples of a --dataset (a name or an id), optionally --as-of a version',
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
      summary: "create feedback, with the project's id as session_id. Trace retention is extended only on request",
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
      summary: "list the queue's items, or those with one --status",
      listing: LISTINGS.queueItems,
      run: (client, { ids: [queue], query }) => client.queueItems.list(queue, query),
    },
    {
      usage: 'queue-items add <queue-id> <json>',
      summary: 'add an item: its item_type (RUN or THREAD), its run_id or thread_id, and its project_id',
      run: (client, { ids: [queue], body }) => client.queueItems.add(queue, [body]),
    },
    {
      usage: 'queue-items remove <queue-id> <item-id>',
      summary: "remove an item, by the item's id and not the run's",
      run: (client, { ids: [queue, item] }) => client.queueItems.remove(queue, item),
    },

    {
      usage: 'connections list <agent-id>',
      summary: "list the agent's connections",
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
      summary: 'stop the agent from using a token',
      switches: ['fleet'],
      run: ({ agents }, given) => agents.disconnect(given.ids[0], given.ids[1], kindOf(given)).then(masked),
    },

    {
      usage: 'tokens list',
      summary: 'list the tokens',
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
      summary: 'revoke a token',
      run: ({ agents }, { ids: [id] }) => agents.deleteToken(id).then(masked),
    },
  ],
};
