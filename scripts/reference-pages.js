import { Document, isScalar, stringify, visit } from 'yaml';
import { z } from 'zod';
import { serviceSettings } from '../dist/config/service-settings.js';
import { selectionSettings } from '../dist/evaluators/selection.js';
import { builtIn, exporterSettings } from '../dist/index.js';
import { judgeSettingsFor } from '../dist/judges/settings.js';
import { priceList } from '../dist/pricing/prices.js';

const NOTICE = '<!-- Generated from the schemas by `npm run docs`. -->';
const TYPE_NAMES = { string: 'text', integer: 'whole number', object: 'map' };

const hasKeys = (schema) => schema?.properties !== undefined;
const code = (value) =>
  `\`${stringify(value, { collectionStyle: 'flow', flowCollectionPadding: false, lineWidth: 0 }).trim()}\``;

function typeOf(schema) {
  if (schema.title) return schema.title;
  if (schema.enum) return schema.enum.map(code).join(', ');
  if (schema.anyOf) return [...new Set(schema.anyOf.map(typeOf))].join(' or ');
  if (Array.isArray(schema.type)) return schema.type.map((type) => typeOf({ type })).join(' or ');
  if (schema.type === 'array') return schema.items?.enum ? `list of ${typeOf(schema.items)}` : 'list';
  return TYPE_NAMES[schema.type] ?? schema.type ?? 'any';
}

function defaultOf({ default: value }, isRequired, block) {
  if (value === undefined) return isRequired ? `required${block ? ` in \`${block}\`` : ''}` : '';
  return typeof value === 'object' && Object.keys(value ?? {}).length === 0 ? '' : code(value);
}

/** Returns a table row for each setting. Nested settings get dotted names. */
function rowsOf(schema, prefix = '') {
  return Object.entries(schema.properties).flatMap(([key, setting]) => {
    const name = prefix + key;
    const inner = [
      [setting, '.'],
      [setting.items, '[].'],
      [setting.additionalProperties, '.<name>.'],
    ].flatMap(([each, joint]) => (hasKeys(each) ? rowsOf(each, name + joint) : []));
    if (inner.length > 0 && !setting.description) return inner;
    if (prefix && !setting.description) return [];
    const block = /([\w]+)[^\w]*(<name>\.)?$/.exec(prefix)?.[1];
    const isRequired = schema.required?.includes(key) && !hasKeys(setting);
    return [
      [`\`${name}\``, typeOf(setting), defaultOf(setting, isRequired, block), setting.description ?? ''],
      ...inner,
    ];
  });
}

function table(schema, shared = {}) {
  const rows = rowsOf(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' })).filter(
    ([name]) => !Object.hasOwn(shared, /\w+/.exec(name)[0]),
  );
  if (rows.length === 0) return 'It has no settings of its own.';
  return [['Setting', 'Type', 'Default', 'Meaning'], Array(4).fill('---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');
}

function yamlOf(value) {
  const document = new Document(value);
  visit(document, {
    Seq(_, list) {
      list.flow = list.items.every(isScalar);
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

function entries(section, definitions, shared) {
  return definitions.flatMap(({ type, summary, config, examples }) => [
    `## ${type}`,
    summary,
    ...examples.map((example) => `\`\`\`yaml\n${yamlOf({ [section]: { [type]: example } })}\`\`\``),
    table(config, shared),
  ]);
}

const page = (title, ...blocks) => `${[NOTICE, `# ${title}`, ...blocks].join('\n\n')}\n`;

/** Returns the pages of `docs/reference`, by file name. */
export function referencePages() {
  const evaluators = builtIn.processors.filter(({ role }) => role === 'evaluator');
  const others = builtIn.processors.filter(({ role }) => role !== 'evaluator');
  return {
    'receivers.md': page('Receivers', ...entries('receivers', builtIn.receivers)),
    'processors.md': page(
      'Processors',
      'These make, change or watch rows. The processors that only score them are the [evaluators](evaluators.md).',
      ...entries('processors', others),
    ),
    'evaluators.md': page(
      'Evaluators',
      evaluators.map(({ type }) => `[${type}](#${type})`).join(' · '),
      'Every evaluator takes these settings. [Scores](../scores.md) explains them.',
      table(z.object(selectionSettings)),
      ...entries('processors', evaluators, selectionSettings),
    ),
    'exporters.md': page(
      'Exporters',
      'Every exporter has a queue of its own on disk, and takes these settings.',
      table(z.object(exporterSettings)),
      ...entries('exporters', builtIn.exporters, exporterSettings),
    ),
    'judges.md': page(
      'Judges',
      'The settings of each entry under `judges`. [Judges](../judges.md) explains them.',
      table(judgeSettingsFor(builtIn.judges)),
    ),
    'service.md': page(
      'Service and prices',
      '## service',
      table(serviceSettings),
      '## prices',
      'Rates in US dollars, by model name. A name that ends in `_per_mtok` is for a million tokens. These come before the catalogue, and the name `default` prices whatever else is unknown. [Cost](../cost.md#your-own-prices) has examples.',
      table(z.object({ prices: priceList })),
    ),
  };
}
