import { createRequire } from 'node:module';
import type { Ajv } from 'ajv';
import { z } from 'zod';
import { valueOrFile } from '../datasets/file-setting.js';
import { messageOf } from '../lib/errors.js';
import { asText, dig, type Fields, isCutJson, isFields, parseJson, toText } from '../lib/json.js';
import { lazy, memoize } from '../lib/memo.js';
import { compilePattern, re2 } from '../lib/pattern.js';
import { defineEvaluator } from './define.js';
import { answerDoubt, readAnswerKey } from './evidence.js';
import { excerpt, failWith } from './findings.js';
import { compileExactly, hasLongInteger, type Validate } from './json-schema-integers.js';

const load = createRequire(import.meta.url);
/** OpenAPI and providers add these annotations. Any other unknown keyword is a typo that would check nothing. */
const HARMLESS_WARNING =
  /unknown keyword: "(x-.*|example|discriminator|externalDocs|xml|propertyOrdering)"|unknown format/;

/** Gives Ajv the RE2 engine. Ajv caches patterns by `toString()`, and uses `code` only in generated source. */
const linearRegExp = Object.assign(
  (source: string) => {
    const compiled = compilePattern(re2().RE2JS.translateRegExp(source));
    return { test: (text: string) => compiled.matcher(text).find(), toString: () => source };
  },
  { code: 'linearRegExp' },
);

function ajvFor(schema: Fields): Ajv {
  const draft = /draft-0[467]|2019-09/.exec(asText(schema.$schema) ?? '')?.[0];
  const Validator: typeof Ajv = load(draft ? (draft === '2019-09' ? 'ajv/dist/2019.js' : 'ajv') : 'ajv/dist/2020.js');
  const warn = (message: unknown) => {
    if (!HARMLESS_WARNING.test(String(message))) throw new Error(String(message).replace('strict mode: ', ''));
  };
  const ajv = new Validator({
    allErrors: true,
    strict: false,
    strictSchema: 'log',
    allowMatchingProperties: true,
    logger: { log() {}, error() {}, warn },
    code: { regExp: linearRegExp },
  });
  load('ajv-formats')(ajv);
  return ajv;
}

function compile(schema: unknown): Validate {
  if (!isFields(schema)) throw new Error('expected a JSON Schema');
  const { $schema: _, $async: __, ...rest } = schema;
  const exact = lazy(() => compileExactly(ajvFor(schema), rest));
  try {
    if (hasLongInteger(rest)) return exact();
    const validate = ajvFor(schema).compile(rest);
    return (value) => (hasLongInteger(value) ? exact()(value) : validate(value) ? [] : (validate.errors ?? []));
  } catch (error) {
    throw new Error(`not a valid JSON Schema: ${messageOf(error)}`);
  }
}

const compileText = memoize((text) => compile(parseJson(text)), 100);

export const jsonSchema = defineEvaluator({
  type: 'json_schema',
  summary: "Fails an answer that is not JSON, or does not match a JSON Schema. The comment gives each mismatch's path.",
  config: z.strictObject({
    schema: valueOrFile(compile)
      .optional()
      .describe(
        "Draft 2020-12, or 07 or 2019-09 if its `$schema` says so. Patterns are RE2, with no lookarounds. A row's `expected.schema` overrides it. With no schema, any JSON passes.",
      ),
    allow_fence: z.boolean().default(false).describe('Accept JSON that is wrapped in a Markdown code fence.'),
  }),
  examples: [
    { schema: { type: 'object', required: ['intent'], properties: { intent: { enum: ['refund', 'other'] } } } },
  ],
  // An answer that was cut short does not parse.
  evidence: { reads: ['output'], tolerates: ['truncated'] },
  evaluate(row, { schema, allow_fence }) {
    const validate = readAnswerKey(row, 'schema', (given) => compileText(toText(given))) ?? schema;
    if (row.output === null) return { skipped: 'the run has no answer to check' };
    const doubt = answerDoubt(row);
    if (doubt) return { skipped: doubt };
    const text = row.output.trim();
    const isFenced = text.startsWith('```') && text.endsWith('```');
    // `output` may be just one field of a structured result, so `outputs` is validated when `output` is not JSON.
    const isStructured = validate && Object.keys(row.outputs ?? {}).length > 1 && !row.outputs?.messages;
    const parsed = parseJson(isFenced && allow_fence ? text.slice(0, -3).replace(/^```\w*/, '') : text);
    const value = parsed === undefined && isStructured && !isFenced ? row.outputs : parsed;
    if (value === undefined) {
      if (row.flags.includes('truncated') && row.trace_id !== null && isCutJson(text))
        return { skipped: "the answer is cut off, by the model or by the SDK's limit on attributes" };
      const hint = isFenced && !allow_fence ? ': it is in a code fence (see allow_fence)' : '';
      return failWith([`the answer is not JSON${hint}`]);
    }
    const mismatches = validate?.(value) ?? [];
    if (mismatches.length === 0) return { value: true };
    return failWith(
      mismatches.map(({ instancePath, message, params }) => {
        const extra = asText(dig(params, 'additionalProperty'));
        return `${excerpt(instancePath) || 'the answer'} ${message}${extra ? ` (${excerpt(extra)})` : ''}`;
      }),
    );
  },
});
