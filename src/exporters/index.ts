import type { ExporterDefinition } from '../component/exporter.js';
import { consoleExporter } from './console.js';
import { jsonl } from './jsonl.js';
import { langfuse } from './langfuse/index.js';
import { langsmith } from './langsmith/index.js';
import { otlp } from './otlp/index.js';
import { webhook } from './webhook.js';

export const exporters: readonly ExporterDefinition[] = [jsonl, consoleExporter, langfuse, langsmith, otlp, webhook];
