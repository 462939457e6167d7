import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as rxjs from 'rxjs';
import * as zod from 'zod';
import { type Definition, withSettings } from '../component/definition.js';
import { names } from '../component/settings.js';
import { FORMAT_NAMES } from '../datasets/read-options.js';
import { exporterSettings } from '../exporters/settings.js';
import { ContractError, describeForUser, SetupError } from '../lib/errors.js';
import { dig } from '../lib/json.js';
import { checkedConvention } from '../normalize/checked-convention.js';
import { defineNormalize } from '../processors/normalize.js';
import { check } from './check.js';
import { pluginSchema } from './plugin-schema.js';
import type { Plugin, Registry } from './registry.js';
import type { ConfigSource } from './source.js';

export const pluginsSetting = names.describe(
  'Files or packages that add types of component. Paths start from this file.',
);

const LIBRARY = fileURLToPath(new URL('../../dist/index.js', import.meta.url));
/** The methods that `create` must return, for each kind of component. */
const METHODS = { receivers: ['start', 'stop'], processors: ['operator'], exporters: ['select', 'send'] } as const;

/** Loads the config's `plugins`, and returns `base` with their definitions added. Reports each mistake to the source. */
export async function loadPlugins(source: ConfigSource, directory: string, base: Registry): Promise<Registry> {
  const specifiers = check(source, ['plugins'], pluginsSetting, dig(source.value, 'plugins') ?? []) ?? [];
  let registry = base;
  for (const [index, specifier] of specifiers.entries()) {
    const path = ['plugins', index];
    try {
      const plugin = await importPlugin(specifier, directory);
      registry = withPlugin(registry, plugin, `${source.locate(path)} plugins.${index}`);
    } catch (error) {
      const reason = error instanceof SetupError ? error.message : `it failed to load. ${describeForUser(error)}`;
      source.error(path, `"${specifier}": ${reason.split('\nRequire stack')[0]}`);
    }
  }
  if (registry.conventions.length === 0) return registry;
  const normalize = defineNormalize(registry.conventions.map(checkedConvention));
  return {
    ...registry,
    processors: registry.processors.map((each) => (each.type === normalize.type ? normalize : each)),
  };
}

async function importPlugin(specifier: string, directory: string): Promise<Plugin> {
  const { createJiti } = await import('jiti');
  // A plug-in can import these three without installing them, as when evalcol is installed globally or in an image.
  const provided = { alias: { evalcol: LIBRARY }, virtualModules: { zod, rxjs } };
  const jiti = createJiti(join(directory, 'evalcol.yaml'), { fsCache: false, interopDefault: false, ...provided });
  const asFile = resolve(directory, specifier);
  const url = [existsSync(asFile) && asFile, specifier]
    .map((id) => id && jiti.esmResolve(id, { try: true }))
    .find(Boolean);
  if (!url)
    throw new SetupError(
      "there is no such file or installed package. Both are looked for from the config file's folder",
    );

  const module = await jiti.import(url);
  const plugin = dig(module, 'default', 'default') ?? dig(module, 'default') ?? module;
  const issues = pluginSchema.safeParse(plugin).error?.issues;
  if (!issues) return plugin as Plugin;
  const problems = issues.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
  const kinds = Object.keys(pluginSchema.shape).join(', ');
  throw new SetupError(`its default export must be { ${kinds} }, each an optional list. ${problems.join('; ')}`);
}

/** `origin` is the plug-in's place in the config. Throws if the plug-in repeats a type. */
function withPlugin(registry: Registry, plugin: Plugin, origin: string): Registry {
  const add = <Kind extends keyof Registry>(kind: Kind, prepare = (each: Registry[Kind][number]) => each) => {
    const all: Registry[Kind][number][] = [...registry[kind]];
    for (const definition of (plugin[kind] ?? []) as Registry[Kind]) {
      const { type } = definition;
      if (all.some((each) => each.type === type) || (kind === 'formats' && ['auto', ...FORMAT_NAMES].includes(type)))
        throw new SetupError(`there is already a type "${type}" among the ${kind}. Give this one another name`);
      all.push(prepare(definition));
    }
    return all;
  };
  return {
    conventions: add('conventions'),
    judges: add('judges'),
    formats: add('formats'),
    receivers: add('receivers', (each) => withCheckedCreate(each, 'receivers', origin)),
    processors: add('processors', (each) => withCheckedCreate(each, 'processors', origin)),
    exporters: add('exporters', (each) => ({
      ...withCheckedCreate(each, 'exporters', origin),
      config: withSettings(each, exporterSettings) as unknown as typeof each.config,
    })),
  };
}

/** Makes an error in `create`, or a result of the wrong shape, stop the start with the plug-in's place in the config. */
function withCheckedCreate<Type extends Definition<unknown>>(
  definition: Type,
  kind: keyof typeof METHODS,
  origin: string,
): Type {
  const create: Type['create'] = (config, context) => {
    try {
      const component = definition.create(config, context);
      const isOperator = kind === 'processors' && typeof component === 'function';
      if (isOperator || METHODS[kind].every((name) => typeof dig(component, name) === 'function')) return component;
      throw new ContractError(
        `create must return ${kind === 'processors' ? 'an RxJS operator, or ' : ''}{ ${METHODS[kind].join(', ')} }`,
      );
    } catch (error) {
      throw new SetupError(`${origin}: ${kind}.${context.id} could not be created. ${describeForUser(error)}`, {
        cause: error,
      });
    }
  };
  return { ...definition, create };
}
