import { accessSync, constants, statSync } from 'node:fs';
import type { Definition, Resource } from '../component/definition.js';
import { formatEndpoint } from '../component/settings.js';
import { codeOf } from '../lib/errors.js';
import { isFields } from '../lib/json.js';
import { check, unknownKey } from './check.js';
import type { ConfigSource, Path } from './source.js';

export type Section = 'receivers' | 'processors' | 'exporters';

/** One entry under `receivers`, `processors` or `exporters`. */
export interface Configured<Type extends Definition<unknown>> {
  /** `type` or `type/name`. */
  readonly id: string;
  readonly name: string;
  readonly definition: Type;
  /** The parsed settings. Undefined if they have mistakes, in which case the config is never used. */
  readonly config: Parameters<Type['create']>[0];
}

export function readComponents<Type extends Definition<unknown>>(
  source: ConfigSource,
  section: Section,
  entries: unknown,
  definitions: readonly Type[],
): Configured<Type>[] {
  const types = definitions.map(({ type }) => type);
  if (entries != null && !isFields(entries)) {
    const example = `"${types.at(-1)}:" on a line of its own, with no dash`;
    source.error([section], `expected a map from type to settings, such as ${example}`);
  }
  return Object.entries(isFields(entries) ? entries : {}).flatMap(([id, settings]) => {
    const [type = '', ...rest] = id.split('/');
    const name = rest.length > 0 ? rest.join('/') : type;
    const definition = definitions.find((each) => each.type === type);
    if (!definition) {
      source.keyError([section], id, unknownKey(type, types, `${section.slice(0, -1)} type`));
      return [];
    }
    if (!/^[\p{L}\p{N}_./ -]{1,100}$/u.test(name)) {
      source.keyError([section], id, 'the name after "/" must be 1 to 100 letters, digits, spaces or "_", ".", "-"');
    }
    const config = check(source, [section, id], definition.config, settings ?? {}) as Configured<Type>['config'];
    return [{ id, name, definition, config }];
  });
}

/** Checks that the files to be read exist, and that no two settings write to one file or listen on one port. */
export function checkResources(
  source: ConfigSource,
  resources: readonly Resource[],
  resolvePath: (path: string) => string,
): void {
  const claims = new Map<string, Path>();
  for (const resource of resources) {
    const path = resource.setting;
    if ('reads' in resource) {
      try {
        accessSync(resolvePath(resource.reads), constants.R_OK);
      } catch (error) {
        source.error(path, `cannot read this file (${codeOf(error)}). Paths are relative to the config file`);
      }
      continue;
    }
    if ('listens' in resource && resource.listens.port === 0) continue;
    const claim = 'writes' in resource ? resolvePath(resource.writes) : formatEndpoint(resource.listens);
    const earlier = claims.get(claim);
    const kind = 'writes' in resource ? 'file' : 'address';
    if (earlier) source.error(path, `${earlier.join('.')} uses the same ${kind}. Give each its own`);
    claims.set(claim, path);
    if ('writes' in resource) checkWritable(source, path, claim);
  }
}

function checkWritable(source: ConfigSource, setting: Path, file: string): void {
  try {
    if (statSync(file, { throwIfNoEntry: false })?.isDirectory())
      source.error(setting, 'this is a directory. Name a file in it');
  } catch (error) {
    // This is only a warning, because the volume may be mounted later and the exporter retries until then.
    source.warning(setting, `cannot reach this file (${codeOf(error)})`);
  }
}
