import type { LangfuseClient } from '../../platforms/langfuse/client.js';
import { LANGFUSE_LISTINGS as LISTINGS } from '../../platforms/langfuse/listings.js';
import type { Platform, Verb } from './commands.js';

function list(
  usage: string,
  summary: string,
  name: Exclude<keyof typeof LISTINGS, 'queueItems'>,
): Verb<LangfuseClient> {
  return { usage, summary, listing: LISTINGS[name], run: (client, { query }) => client[name](query) };
}

export const langfuse: Platform<LangfuseClient> = {
  name: 'langfuse',
  summary: 'export from Langfuse, and manage its review queues',
  connect: async (flags) => (await import('./clients.js')).langfuseClient(flags),
  nouns: {
    export: 'write a whole list as JSONL',
    prompts: 'read the text of prompts',
    'score-configs': 'manage score configs, which define what reviewers fill in',
    queues: 'manage annotation queues',
    'queue-items': 'manage the items in an annotation queue',
    assignments: 'manage the reviewers of an annotation queue',
  },
  verbs: [
    list('export scores', 'scores, each with its subject', 'scores'),
    list('export observations', 'spans, with their inputs and outputs', 'observations'),
    list('export experiments', 'experiments since --from-start-time', 'experiments'),
    list('export experiment-items', 'the items of experiments', 'experimentItems'),
    list('export datasets', 'datasets', 'datasets'),
    list('export dataset-items', 'the items of datasets, as of --version', 'datasetItems'),
    list('export prompts', 'the names, versions and labels of prompts', 'prompts'),
    {
      usage: 'prompts get <name>',
      summary: 'show one version of a prompt (default: the one labelled production)',
      flags: ['version', 'label'],
      run: (client, { ids: [name], query }) => client.prompt(name, query),
    },

    list('score-configs list', 'list the score configs, including archived ones', 'scoreConfigs'),
    { usage: 'score-configs get <id>', summary: 'show one', run: (client, { ids: [id] }) => client.scoreConfig(id) },
    {
      usage: 'score-configs create <json>',
      summary: 'create a score config, unless its name is taken',
      run: (client, { body }) => client.createScoreConfig(body),
    },
    {
      usage: 'score-configs update <id> <json>',
      summary: 'change the fields given',
      run: (client, { ids: [id], body }) => client.updateScoreConfig(id, body),
    },
    {
      usage: 'score-configs archive <id>',
      summary: 'archive a score config. Langfuse cannot delete them',
      run: (client, { ids: [id] }) => client.archiveScoreConfig(id),
    },

    list('queues list', 'list the queues', 'queues'),
    { usage: 'queues get <id>', summary: 'show one', run: (client, { ids: [id] }) => client.queue(id) },
    {
      usage: 'queues create <json>',
      summary: 'create a queue from a name and scoreConfigIds',
      run: (client, { body }) => client.createQueue(body),
    },

    {
      usage: 'queue-items list <queue-id>',
      summary: "list the queue's items",
      listing: LISTINGS.queueItems,
      run: (client, { ids: [queue], query }) => client.queueItems(queue, query),
    },
    {
      usage: 'queue-items get <queue-id> <item-id>',
      summary: 'show one',
      run: (client, { ids: [queue, item] }) => client.queueItem(queue, item),
    },
    {
      usage: 'queue-items add <queue-id> <json>',
      summary: 'add an item, given as an objectId and an objectType. Repeating the call adds it again',
      run: (client, { ids: [queue], body }) => client.addQueueItem(queue, body),
    },
    {
      usage: 'queue-items update <queue-id> <item-id> <json>',
      summary: "set an item's status",
      run: (client, { ids: [queue, item], body }) => client.updateQueueItem(queue, item, body),
    },
    {
      usage: 'queue-items remove <queue-id> <item-id>',
      summary: 'remove an item from the queue',
      run: (client, { ids: [queue, item] }) => client.removeQueueItem(queue, item),
    },

    {
      usage: 'assignments add <queue-id> <user-id>',
      summary: 'make a member of the project a reviewer of the queue',
      run: (client, { ids: [queue, user] }) => client.assign(queue, user),
    },
    {
      usage: 'assignments remove <queue-id> <user-id>',
      summary: 'remove a reviewer from the queue',
      run: (client, { ids: [queue, user] }) => client.unassign(queue, user),
    },
  ],
};
