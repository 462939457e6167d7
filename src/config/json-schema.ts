import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Definition } from '../component/definition.js';
import { judgeSettings } from '../judges/settings.js';
import { priceList } from '../pricing/prices.js';
import type { Section } from './components.js';
import { builtIn, type Registry } from './load.js';
import { pipelineSettings } from './pipelines.js';
import { serviceSettings } from './service-settings.js';

type Schema = z.core.JSONSchema.JSONSchema;

const VARIABLE: Schema = { $ref: '#/definitions/variable' };

/**
 * The config file as JSON Schema, for editors. Rules that span settings, files or the environment are
 * left to `validate`. Draft 7 is the one that every YAML editor reads.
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
      // Editors offer the keys of `properties`, and only check those of `patternProperties`.
      properties: byKey((type) => type),
      patternProperties: byKey((type) => `^${type}/.+$`),
      additionalProperties: false,
    };
  };
  const service = convert(serviceSettings);
  const pipelines = convert(z.record(z.string(), pipelineSettings).describe(descriptionOf(service, 'pipelines')));
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'evalcol config',
    type: 'object',
    properties: {
      receivers: components('receivers', 'Where spans come in. A key is `type` or `type/name`.'),
      processors: components('processors', 'Evaluators and other steps, in order. A key is `type` or `type/name`.'),
      exporters: components('exporters', 'Where results go. A key is `type` or `type/name`.'),
      judges: convert(z.record(z.string(), judgeSettings).describe('The models that judge, by name.')),
      prices: convert(priceList.describe('US dollars per million tokens, by model name.')),
      service: { ...service, properties: { ...service.properties, pipelines } },
    },
    additionalProperties: false,
    definitions,
  };
}

function descriptionOf({ properties }: Schema, key: string): string {
  const setting = properties?.[key];
  return (typeof setting === 'object' && setting.description) || '';
}

function convert(settings: z.ZodType): Schema {
  const { $schema: _, ...schema } = z.toJSONSchema(settings, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      if (zodSchema instanceof z.ZodPipe && zodSchema.in instanceof z.ZodTransform)
        jsonSchema.preprocessing = preprocessingOf(zodSchema.in);
      // zod calls a preprocessed key required, even where it may be left out.
      if (zodSchema instanceof z.ZodObject && jsonSchema.required)
        jsonSchema.required = jsonSchema.required.filter(
          (key) => !z.safeParse(zodSchema.shape[key], undefined).success,
        );
    },
  });
  return asWritten(schema);
}

/** zod describes only what a preprocessor gives, so what it takes is found by trying it. */
function preprocessingOf(step: z.ZodType): 'reshapes' | 'fills' {
  const reshapes = (value: unknown) => !isDeepStrictEqual(step.safeParse(value).data, value);
  return ['text', { key: 'text' }].some(reshapes) ? 'reshapes' : 'fills';
}

/** Widens a schema of parsed settings to the ways that the file may spell them. */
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
  // A list takes one item alone. Any other shorthand cannot be told from here, and must not be marked as a mistake.
  if (preprocessing === 'reshapes') return [type === 'array' ? (items as Schema) : {}];
  return preprocessing === 'fills' && type !== 'object' ? [{ type: 'null' }] : [];
}

function otherSpellings({ type, pattern, format, enum: choices, const: only }: Schema): Schema[] {
  if (type === 'object' || type === 'array' || type === undefined) return [];
  if (type !== 'string' || choices || format || only !== undefined) return [VARIABLE];
  if (pattern) return new RegExp(pattern, 'u').test('0') ? [VARIABLE, { const: 0 }] : [VARIABLE];
  // Where text is wanted, `007` and `true` are read as text.
  return [{ type: ['number', 'boolean'] }];
}

function withChildren(schema: Schema, change: (child: Schema) => Schema): Schema {
  const one = (child: Schema | boolean) => (typeof child === 'boolean' ? child : change(child));
  const { properties, additionalProperties, items, anyOf, oneOf, ...rest } = schema;
  // Once widened, the members of a `oneOf` may overlap.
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
