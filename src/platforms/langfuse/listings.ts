import { type Listing, PAGINGS } from '../paging.js';

const { cursor, page } = PAGINGS;

const SCORE_LISTS = [
  'fields',
  'id',
  'name',
  'source',
  'dataType',
  'environment',
  'configId',
  'queueId',
  'authorUserId',
  'value',
  'traceId',
  'sessionId',
  'observationId',
  'experimentId',
];
const EXPERIMENT_FILTERS = ['fields', 'fromStartTime', 'toStartTime', 'datasetId', 'scoreLimit', 'filter'];

/** The defaults request every group of fields. Without them, Langfuse omits even a score's trace id. */
export const LANGFUSE_LISTINGS = {
  scores: {
    paging: cursor,
    filters: [...SCORE_LISTS, 'valueMin', 'valueMax', 'fromTimestamp', 'toTimestamp'],
    joined: SCORE_LISTS,
    needs: { observationId: 'traceId' },
    defaults: { fields: 'details,subject,annotation' },
  },
  observations: {
    paging: cursor,
    filters: [
      'fields',
      'expandMetadata',
      'name',
      'userId',
      'sessionId',
      'type',
      'traceId',
      'level',
      'parentObservationId',
      'isRootObservation',
      'environment',
      'fromStartTime',
      'toStartTime',
      'version',
      'filter',
    ],
    joined: ['fields', 'expandMetadata'],
    defaults: { fields: 'core,basic,time,io,metadata,model,usage,prompt,metrics,trace_context' },
    overriding: { filter: 'filter', except: ['fields', 'expandMetadata'] },
    maxPageSize: 1000,
  },
  experiments: {
    paging: cursor,
    filters: [...EXPERIMENT_FILTERS, 'id', 'name'],
    joined: ['fields', 'datasetId', 'id', 'name'],
    required: ['fromStartTime'],
    defaults: { fields: 'core,metadata,scores' },
  },
  experimentItems: {
    paging: cursor,
    filters: [...EXPERIMENT_FILTERS, 'experimentId', 'experimentName', 'experimentItemId'],
    joined: ['fields', 'datasetId', 'experimentId', 'experimentName', 'experimentItemId'],
    required: ['fromStartTime'],
    defaults: { fields: 'core,dataset,io,metadata,itemMetadata,experimentMetadata,scores' },
  },
  datasets: { paging: page, filters: [] },
  datasetItems: {
    paging: page,
    filters: ['datasetName', 'version', 'sourceTraceId', 'sourceObservationId'],
    needs: { version: 'datasetName' },
  },
  prompts: { paging: page, filters: ['name', 'label', 'tag', 'fromUpdatedAt', 'toUpdatedAt'] },
  scoreConfigs: { paging: page, filters: [] },
  queues: { paging: page, filters: [] },
  queueItems: { paging: page, filters: ['status'] },
} as const satisfies Record<string, Listing>;
