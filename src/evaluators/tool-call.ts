import { z } from 'zod';
import { names } from '../component/settings.js';
import { valueOrFile } from '../datasets/file-setting.js';
import { stringifyJson } from '../lib/exact-json.js';
import { type Fields, isFields, isInteger, isNumber, sameJson } from '../lib/json.js';
import type { ToolCall } from '../model/row.js';
import { readToolRequest } from '../payloads/tool-call.js';
import { defineEvaluator } from './define.js';
import { callGap, withAnswerKey } from './evidence.js';
import { excerpt, verdictFrom } from './findings.js';
import { readToolDefinitions, toolSchema } from './tool-definitions.js';

const TYPE_CHECKS = {
  string: (value: unknown) => typeof value === 'string',
  number: isNumber,
  integer: isInteger,
  boolean: (value: unknown) => typeof value === 'boolean',
  array: Array.isArray,
  object: isFields,
};

/** Converts an expected call, written as a bare name or in a provider's format, to `{name, arguments}`. */
function normalizeExpectedCall(call: unknown): unknown {
  const { name, arguments: given } = readToolRequest(typeof call === 'string' ? { name: call } : call) ?? {};
  const hasUnknownKey =
    isFields(call) && Object.keys(call).some((key) => !/^(name|tool|function|type|id|arguments|args|input)$/.test(key));
  return hasUnknownKey ? call : { name, arguments: given };
}

const rules = z.strictObject({
  allowed_tools: names.optional().describe('If given, no other tool may be called.'),
  forbidden_tools: names.optional().describe('Tools that must not be called.'),
  tool_schemas: z
    .record(z.string(), toolSchema)
    .optional()
    .describe(
      'For each tool name: its `required` arguments, and the `types` and `enum` values allowed for its arguments.',
    ),
  expected_tool_calls: z
    .array(
      z.preprocess(
        normalizeExpectedCall,
        z.strictObject({ name: z.string().min(1), arguments: z.record(z.string(), z.unknown()).default({}) }),
      ),
    )
    .optional()
    .describe('Calls that must appear, in any order, each with at least the listed `arguments`.'),
});

type Rules = z.output<typeof rules>;

export const toolCall = defineEvaluator({
  type: 'tool_call',
  summary:
    "Fails a run that calls the wrong tools, or passes the wrong arguments. A row's `expected` can override any setting here but `tools`.",
  config: rules.extend({
    tools: valueOrFile(readToolDefinitions)
      .optional()
      .describe(
        'Tool definitions in the format of OpenAI, Anthropic, Gemini, Bedrock or MCP. They supply the defaults for `allowed_tools` and `tool_schemas`.',
      ),
  }),
  examples: [
    {
      allowed_tools: ['lookup_order', 'issue_refund'],
      tool_schemas: { issue_refund: { required: ['order_id'], types: { amount: 'number' } } },
    },
  ],
  evidence: { reads: ['tool_calls'] },
  evaluate(row, config) {
    const { tool_calls: calls } = row;
    let key: Rules = withAnswerKey(config, rules, row.expected);
    const { tools } = config;
    if (tools) {
      const allowed_tools = key.allowed_tools ?? Object.keys(tools);
      key = { ...key, allowed_tools, tool_schemas: { ...tools, ...key.tool_schemas } };
    }
    const { allowed_tools, forbidden_tools, tool_schemas = {}, expected_tool_calls = [] } = key;
    const hasCallRules = expected_tool_calls.length + Object.keys(tool_schemas).length > 0;
    if (!allowed_tools?.length && !forbidden_tools?.length && !hasCallRules) {
      return {
        skipped: 'there is nothing to check: set allowed_tools, forbidden_tools, tool_schemas or expected_tool_calls',
      };
    }

    const findings: string[] = [];
    for (const [index, call] of calls.entries()) {
      for (const violation of violationsOf(call, key))
        findings.push(`call ${index + 1} (${excerpt(call.name) || 'unnamed'}) ${violation}`);
    }
    const gap = callGap(row);
    const unrecorded = calls.find(
      ({ name, arguments: given }) =>
        given === null &&
        (Object.hasOwn(tool_schemas, name) ||
          expected_tool_calls.some((each) => each.name === name && Object.keys(each.arguments).length > 0)),
    );
    // An expected call counts as missing only if the row is known to have every call.
    for (const wanted of gap ? [] : expected_tool_calls) {
      const named = calls.filter(({ name }) => name === wanted.name);
      if (named.some((call) => call.arguments === null || hasValues(call.arguments, wanted.arguments))) continue;
      const detail = named.length > 0 ? ` with the expected ${Object.keys(wanted.arguments).join(', ')}` : '';
      findings.push(`${wanted.name} was never called${detail}`);
    }

    const argumentGap = unrecorded && `the arguments of ${excerpt(unrecorded.name)} were not recorded`;
    return verdictFrom(findings, gap ?? argumentGap);
  },
});

/** Returns the rules that a call breaks. Findings name arguments but never quote values, which may be private. */
function violationsOf({ name, arguments: given }: ToolCall, key: Rules): string[] {
  const { allowed_tools, forbidden_tools, tool_schemas = {} } = key;
  if (name === '') return ['has no name'];
  if (forbidden_tools?.includes(name)) return ['is forbidden'];
  if (allowed_tools?.length && !allowed_tools.includes(name)) return ['is not an allowed tool'];
  if (given === null) return [];
  if (!isFields(given)) return ['has arguments that are not a JSON object'];
  const schema = Object.hasOwn(tool_schemas, name) ? tool_schemas[name] : undefined;
  if (!schema) return [];
  const isPresent = (argument: string) => Object.hasOwn(given, argument);
  const violations = schema.required.filter((argument) => !isPresent(argument)).map((argument) => `lacks ${argument}`);
  for (const [argument, type] of Object.entries(schema.types))
    if (isPresent(argument) && !TYPE_CHECKS[type](given[argument]))
      violations.push(`needs ${argument} to be of type ${type}`);
  for (const [argument, allowed] of Object.entries(schema.enum))
    if (isPresent(argument) && !allowed.some((value) => sameJson(value, given[argument])))
      violations.push(`needs ${argument} to be one of ${stringifyJson(allowed)}`);
  return violations;
}

function hasValues(given: unknown, wanted: Fields): boolean {
  return isFields(given) && Object.entries(wanted).every(([argument, value]) => sameJson(given[argument], value));
}
