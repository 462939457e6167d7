import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Definition } from '../component/definition.js';
import { judgeSettingsFor } from '../judges/settings.js';
import { priceList } from '../pricing/prices.js';
import type { Section } from './components.js';
import { pipelineSettings } from './pipelines.js';
import { pluginsSetting } from './plugins.js';
import { builtIn, type Registry } from './registry.js';
import { PIPELINES_DESCRIPTION, serviceSettings } from './service-settings.js';

type Schema = z.core.JSONSchema.JSONSchema;

const VARIABLE: Schema = { $ref: '#/definitions/variable' };

/**
 * Returns the JSON Schema of the config file, for editors. Rules that involve several settings, other files or the
 * environment are left to `validate`. The schema is draft 7, which every YAML editor supports.
 */
export function configJsonSchema(registry: Registry = builtIn): Schema {
  const definitions: Record<string, Schema> = {
    variable: { type: 'string', pattern: String.raw`\$\{env:[A-Za-z_]\w*(:-[^}]*)?\}` },
  };
  const components = (section: Section, description: string): Schema => {
    const listed: readonly Definition<unknown>[] = registry[section];
    for (const { type, summary, config } of listed)
      definitions[`${section}.${type}`] = { ...convert(config), description: summary };
    const byKey = (keyOf: (type: string) => string) =>
      Object.fromEntries(listed.map(({ type }) => [keyOf(type), { $ref: `#/definitions/${section}.${type}` }]));
    return {
      description,
      type: ['object', 'null'],
      // Editors complete the keys of `properties`, but use `patternProperties` only to validate.
      properties: byKey((type) => type),
      patternProperties: byKey((type) => `^${type}/.+$`),
      additionalProperties: false,
    };
  };
  const service = convert(serviceSettings);
  const pipelines = convert(z.record(z.string(), pipelineSettings).describe(PIPELINES_DESCRIPTION));
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'evalcol config',
    type: 'object',
    properties: {
      plugins: convert(pluginsSetting),
      receivers: components('receivers', 'Where spans come in. A key is `type` or `type/name`.'),
      processors: components('processors', 'Evaluators and other steps, in order. A key is `type` or `type/name`.'),
      exporters: components('exporters', 'Where results go. A key is `type` or `type/name`.'),
      judges: convert(
        z.record(z.string(), judgeSettingsFor(registry.judges)).describe('The models that act as judges, by name.'),
      ),
      prices: convert(priceList.describe('Rates in US dollars, by model name.')),
      service: { ...service, properties: { ...service.properties, pipelines } },
    },
    additionalProperties: false,
    definitions,
  };
}

function convert(settings: z.ZodType): Schema {
  const { $schema: _, ...schema } = z.toJSONSchema(settings, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      if (zodSchema instanceof z.ZodPipe && zodSchema.in instanceof z.ZodTransform)
        jsonSchema.preprocessing = preprocessingOf(zodSchema.in);
      // zod marks a preprocessed key as required even when it may be left out.
      if (zodSchema instanceof z.ZodObject && jsonSchema.required)
        jsonSchema.required = jsonSchema.required.filter(
          (key) => !z.safeParse(zodSchema.shape[key], undefined).success,
        );
    },
  });
  return asWritten(schema);
}

/**
 * zod describes a preprocess step's output but not its input, so the step is tried on sample values. It either
 * `reshapes` a shorthand into the full form, or only `fills` in an empty value.
 */
function preprocessingOf(step: z.ZodType): 'reshapes' | 'fills' {
  const reshapes = (value: unknown) => !isDeepStrictEqual(step.safeParse(value).data, value);
  return ['text', { key: 'text' }].some(reshapes) ? 'reshapes' : 'fills';
}

/** Widens the schema of parsed settings to accept every way that the YAML file may write them. */
function asWritten(schema: Schema): Schema {
  const { title, description, default: fallback, preprocessing, ...rules } = withChildren(schema, asWritten);
  // A bare `key:` is a block with nothing set.
  const mayBeBare = rules.type === 'object' && !rules.required?.length;
  const plain: Schema = mayBeBare ? { ...rules, type: ['object', 'null'] } : rules;
  const others = [...otherSpellings(rules), ...shorthands(rules, preprocessing)];
  return {
    ...(title !== undefined && { title }),
    ...(description !== undefined && { description }),
    ...(fallback !== undefined && { default: fallback }),
    ...(others.length > 0 ? { anyOf: [plain, ...others] } : plain),
  };
}

function shorthands({ type, items }: Schema, preprocessing: unknown): Schema[] {
  // A list's shorthand is a single item. Other shorthands are unknown here, so any value is accepted for them.
  if (preprocessing === 'reshapes') return [type === 'array' ? (items as Schema) : {}];
  return preprocessing === 'fills' && type !== 'object' ? [{ type: 'null' }] : [];
}

function otherSpellings({ type, pattern, format, enum: choices, const: only }: Schema): Schema[] {
  if (type === 'object' || type === 'array' || type === undefined) return [];
  if (type !== 'string' || choices || format || only !== undefined) return [VARIABLE];
  if (pattern) return new RegExp(pattern, 'u').test('0') ? [VARIABLE, { const: 0 }] : [VARIABLE];
  // Where text is expected, `007` and `true` are read as text.
  return [{ type: ['number', 'boolean'] }];
}

function withChildren(schema: Schema, change: (child: Schema) => Schema): Schema {
  const one = (child: Schema | boolean) => (typeof child === 'boolean' ? child : change(child));
  const { properties, additionalProperties, items, anyOf, oneOf, ...rest } = schema;
  // Widened members may overlap, so `oneOf` becomes `anyOf`.
  const members = anyOf ?? oneOf;
  return {
    ...rest,
    ...(properties && {
      properties: Object.fromEntries(Object.entries(properties).map(([key, child]) => [key, one(child)])),
    }),
    ...(additionalProperties !== undefined && { additionalProperties: one(additionalProperties) }),
    ...(items !== undefined && { items: Array.isArray(items) ? items.map(one) : one(items) }),
    ...(members && { anyOf: members.map(change) }),
  };
}
