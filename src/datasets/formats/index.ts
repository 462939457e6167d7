import { batch } from './batch.js';
import { dataframe } from './dataframe.js';
import { envelope } from './envelope.js';
import { type Format, statelessReader } from './format.js';
import { jaeger } from './jaeger.js';
import { langfuse } from './langfuse.js';
import { langGraph } from './langgraph.js';
import { langSmith } from './langsmith.js';
import { otlp } from './otlp.js';
import { phoenix } from './phoenix.js';
import { platformExample } from './platform-example.js';
import { requestLog } from './request-log.js';
import { spanList } from './span-list.js';

/** The fallback, which reads any record as a dataset row. */
const rows: Format = {
  names: ['rows', 'generic'],
  matches: () => true,
  createReader: statelessReader((row) => [{ row }]),
};

/** The first format that matches a record reads it, so the most specific formats come first. */
export const formats: readonly Format[] = [
  otlp,
  jaeger,
  dataframe,
  phoenix,
  platformExample,
  langfuse,
  langSmith,
  spanList,
  envelope,
  batch,
  requestLog,
  langGraph,
  rows,
];
