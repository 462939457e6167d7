import { z } from 'zod';
import { names } from '../component/settings.js';
import { asFields, asList, asText, dig, type Fields, isFields } from '../lib/json.js';

const ARGUMENT_TYPES = ['string', 'number', 'integer', 'boolean', 'array', 'object'] as const;

/** What `tool_call` checks of one tool's arguments. */
export const toolSchema = z.strictObject({
  required: names.default([]),
  types: z.record(z.string(), z.enum(ARGUMENT_TYPES)).default({}),
  enum: z.record(z.string(), z.array(z.unknown())).default({}),
});

type ToolSchema = z.output<typeof toolSchema>;

/** Reads tool definitions in OpenAI, Anthropic, Gemini, Bedrock or MCP format, or a map from name to JSON Schema. */
export function readToolDefinitions(value: unknown): Record<string, ToolSchema> {
  const given =
    asList(dig(value, 'tools') ?? dig(value, 'result', 'tools') ?? dig(value, 'toolConfig', 'tools')) ?? value;
  const named =
    isFields(given) && typeof given.name !== 'string' && given.type !== 'function'
      ? Object.entries(given)
      : [given]
          .flat()
          .flatMap((tool) => asList(dig(tool, 'functionDeclarations') ?? dig(tool, 'function_declarations')) ?? [tool])
          .map(nameAndSchema);
  if (named.length === 0) throw new Error('expected at least one tool definition');
  return Object.fromEntries(
    named.map(([name, schema]) => {
      if (!isFields(schema)) throw new Error(`expected a JSON Schema for ${name}`);
      return [name, summarize(parametersOf(schema) ?? schema)];
    }),
  );
}

function nameAndSchema(item: unknown, index: number): [string, unknown] {
  const tool = asFields(dig(item, 'function') ?? dig(item, 'toolSpec') ?? item) ?? {};
  // A provider's own tools, such as web search, have only a type.
  const name = asText(tool.name) ?? (tool.type === 'function' ? undefined : asText(tool.type));
  if (!name) throw new Error(`tool ${index + 1} has no name`);
  return [name, parametersOf(tool) ?? {}];
}

function parametersOf(tool: Fields): Fields | undefined {
  return asFields(
    tool.parameters ??
      tool.parametersJsonSchema ??
      tool.parameters_json_schema ??
      tool.input_schema ??
      dig(tool, 'inputSchema', 'json') ??
      tool.inputSchema,
  );
}

function summarize({ required, properties }: Fields): ToolSchema {
  const checked = Object.entries(asFields(properties) ?? {}).filter(([, schema]) => dig(schema, 'nullable') !== true);
  const pick = <Value>(read: (schema: unknown) => Value | undefined) => {
    const entries = checked.map(([name, schema]) => [name, read(schema)]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Record<string, Value>;
  };
  return {
    required: asList(required)?.map(String) ?? [],
    types: pick((schema) => ARGUMENT_TYPES.find((type) => type === asText(dig(schema, 'type'))?.toLowerCase())),
    enum: pick((schema) => asList(dig(schema, 'enum'))?.slice()),
  };
}
