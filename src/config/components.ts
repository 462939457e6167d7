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
  /** Undefined only while the file has mistakes. */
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
    source.error(
      [section],
      `expected a map from type to settings, such as "${types.at(-1)}:" on a line of its own, with no dash`,
    );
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

/** Checks that the files to read exist, and that no two settings claim one file or one port. */
export function checkResources(
  source: ConfigSource,
  resources: readonly (readonly [owner: Path, resource: Resource])[],
  resolvePath: (path: string) => string,
): void {
  const claims = new Map<string, Path>();
  for (const [owner, resource] of resources) {
    const path = [...owner, ...resource.setting];
    if ('reads' in resource) {
      const failure = attempt(() => accessSync(resolvePath(resource.reads), constants.R_OK));
      if (failure) source.error(path, `cannot read this file (${failure}). Paths are relative to the config file`);
      continue;
    }
    if ('listens' in resource && resource.listens.port === 0) continue;
    const claim = 'writes' in resource ? resolvePath(resource.writes) : formatEndpoint(resource.listens);
    const rival = claims.get(claim);
    if (rival)
      source.error(
        path,
        `${rival.join('.')} uses the same ${'writes' in resource ? 'file' : 'address'}. Give each its own`,
      );
    claims.set(claim, path);
    if ('writes' in resource) checkWritable(source, path, claim);
  }
}

function checkWritable(source: ConfigSource, setting: Path, file: string): void {
  const failure = attempt(() => {
    if (statSync(file, { throwIfNoEntry: false })?.isDirectory())
      source.error(setting, 'this is a directory. Name a file in it');
  });
  // The exporter queues and retries, and the volume may yet be mounted.
  if (failure) source.warning(setting, `cannot reach this file (${failure})`);
}

function attempt(action: () => void): string | undefined {
  try {
    action();
    return undefined;
  } catch (error) {
    return String(codeOf(error));
  }
}
