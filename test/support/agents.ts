import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { directoryWith, ROOT, readLines } from './files.js';
import { evalcol } from './process.js';
import { PRICES } from './spans.js';

/** The source of `work(text)`, which makes a tool call and a model call of $0.003 under the active span. */
export const TRACED_WORK = `
import { trace } from '@opentelemetry/api';
export function work(text) {
  const tracer = trace.getTracer('shop-sdk', '1.2.3');
  const call = { 'openinference.span.kind': 'TOOL', 'tool.name': 'look', 'input.value': JSON.stringify({ text }) };
  tracer.startSpan('look', { attributes: call }).end();
  const tokens = { 'llm.token_count.prompt': 1000, 'llm.token_count.completion': 100 };
  tracer.startSpan('chat', { attributes: { 'openinference.span.kind': 'LLM', 'llm.model_name': 'test-model', ...tokens } }).end();
  return text.toUpperCase();
}`;

/** The source of an SDK that is set up as in production, and exports to the endpoint that the environment names. */
export const sdkWith = (exporter = 'proto', batch = '') => `
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-${exporter}';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ 'service.name': 'shop' }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter(), { ${batch} })],
});
provider.register();`;

export const EXAMPLES = ['a', 'b'].map((id) => ({
  id,
  input: `hello ${id}`,
  expected: { output: `HELLO ${id.toUpperCase()}` },
}));
export const CHECKS = { no_errors: {}, cost: { max_usd: 1 }, tool_call: { allowed_tools: ['look'] } };

/** Creates an agent's project directory, which can import this repository's dependencies. */
export function projectWith(files, config) {
  const cwd = directoryWith({
    'package.json': { type: 'module' },
    'evalcol.yaml': { processors: CHECKS, prices: PRICES, ...config },
    'data.jsonl': EXAMPLES,
    ...files,
  });
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  return cwd;
}

export async function experimentIn(cwd, args, env) {
  const ran = await evalcol(['experiment', ...args], { cwd, env });
  const [rows, scores] = ['rows', 'scores'].map((kind) => readLines(join(cwd, `results/${kind}.jsonl`)));
  return { ...ran, rows, scores, cwd };
}
