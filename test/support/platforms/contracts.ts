import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { ROOT } from '../files.js';

// Checks requests against the vendors' OpenAPI documents, where those are present. Both platforms ignore what they do
// not know, so a key that the document lacks is an error here.

const folder = process.env.EVALCOL_CONTRACTS ?? join(ROOT, '../shared/contracts');
const fileOf = (platform) => join(folder, `${platform}.openapi.json`);

export const hasContract = (platform) => existsSync(fileOf(platform));

/** Routes and fields that the services accept but their documents may lack. A route is checked once it is documented. */
const UNDOCUMENTED = {
  routes:
    /^\/api\/v2\/sessions$|\/sessions\/resolutions$|\/platform\/annotation-queues\/[^/]+\/items|\/v1\/fleet\/|\/v2\/auth\//,
  keys: ['/api/v1/feedback address', '/api/public/scores timestamp'],
};

/** Converts OpenAPI 3.0's `nullable` to JSON Schema. */
function withNulls(_key, value) {
  if (typeof value?.nullable !== 'boolean') return value;
  const { nullable, ...schema } = value;
  return nullable ? { anyOf: [schema, { type: 'null' }] } : schema;
}

const checkers = new Map();

/** Returns the ways in which a request violates the platform's document. `path` must have the document's prefix. */
export function breaches(platform, request) {
  if (!hasContract(platform)) return [];
  if (!checkers.has(platform))
    checkers.set(platform, checkerOf(JSON.parse(readFileSync(fileOf(platform), 'utf8'), withNulls)));
  return checkers
    .get(platform)(request)
    .map((error) => `${request.method} ${request.path}: ${error}`);
}

function checkerOf(document) {
  const [exact, coercing] = [false, 'array'].map((coerceTypes) =>
    addFormats(new Ajv2020({ strict: false, validateSchema: false, logger: false, coerceTypes })).addSchema(
      { components: document.components },
      'document',
    ),
  );
  const compiled = new Map();
  const errorsIn = (ajv, schema, value, what) => {
    if (!compiled.has(schema))
      compiled.set(
        schema,
        ajv.compile({
          type: 'object',
          properties: { value: JSON.parse(JSON.stringify(schema).replaceAll('"#/', '"document#/')) },
        }),
      );
    const validate = compiled.get(schema);
    return validate({ value }) ? [] : [`${what}: ${ajv.errorsText(validate.errors)}`];
  };
  const resolved = (schema) =>
    schema?.$ref ? resolved(document.components.schemas[schema.$ref.split('/').pop()]) : schema;
  const variantsOf = (schema) => {
    const { anyOf = [], oneOf = [], allOf = [], items } = resolved(schema);
    return [resolved(schema), ...[...anyOf, ...oneOf, ...allOf, ...(items ? [items] : [])].flatMap(variantsOf)];
  };
  const templates = Object.keys(document.paths)
    .toSorted((a, b) => a.split('{').length - b.split('{').length)
    .map((template) => [template, new RegExp(`^${template.replace(/\{\w+\}/g, '[^/]+')}$`)]);

  return ({ method, path, query, body }) => {
    const [template] = templates.find(([, pattern]) => pattern.test(path)) ?? [];
    // OTLP has a specification of its own.
    if (path.includes('/otel/') || (UNDOCUMENTED.routes.test(path) && !UNDOCUMENTED.routes.test(template ?? '')))
      return [];
    const operation = document.paths[template]?.[method.toLowerCase()];
    if (!operation) return ['there is no such operation'];

    const parameters = (operation.parameters ?? []).filter((each) => each.in === 'query');
    const errors = [
      ...[...query.keys()]
        .filter((key) => !parameters.some(({ name }) => name === key))
        .map((key) => `unknown parameter ${key}`),
      ...parameters.flatMap(({ name, required, schema }) => {
        const values = query.getAll(name);
        if (values.length === 0) return required ? [`${name} is required`] : [];
        return errorsIn(coercing, schema, values.length > 1 ? values : values[0], name);
      }),
    ];
    const schema = operation.requestBody?.content?.['application/json']?.schema;
    if (!schema || body === undefined) return errors;
    const variants = variantsOf(schema);
    const keys = variants.flatMap(({ properties = {} }) => Object.keys(properties));
    // Langfuse's list form of `/scores` is newer than some of its documents.
    const bodies = path === '/api/public/scores' && !variants.some(({ type }) => type === 'array') ? body : [body];
    return [
      ...errors,
      ...bodies.flatMap((each) => errorsIn(exact, schema, each, 'body')),
      ...[body]
        .flat()
        .flatMap(Object.keys)
        .filter((key) => !keys.includes(key) && !UNDOCUMENTED.keys.includes(`${template} ${key}`))
        .map((key) => `unknown field ${key}`),
    ];
  };
}
