import { z } from 'zod';
import { makesScores, type ProcessorDefinition } from '../component/processor.js';
import { names } from '../component/settings.js';
import { asFields, type Fields, isFields } from '../lib/json.js';
import { suggest } from '../lib/suggest.js';
import { check } from './check.js';
import type { Configured, Section } from './components.js';
import type { ConfigSource, Path } from './source.js';

/** The ids of a pipeline's components. `processors` does not include the normalizer. */
export interface Pipeline extends Readonly<Record<Section, readonly string[]>> {
  readonly name: string;
  readonly normalizer: string;
}

export const DEFAULT_NORMALIZER = 'normalize';
const SECTIONS: readonly Section[] = ['receivers', 'processors', 'exporters'];

const ids = names.nullish().transform((list) => list ?? undefined);
export const pipelineSettings = z.strictObject({ receivers: ids, processors: ids, exporters: ids });

/** Returns the pipelines under `service.pipelines`, or else one pipeline with every component in the file's order. */
export function readPipelines(
  source: ConfigSource,
  file: Fields,
  processors: readonly Configured<ProcessorDefinition>[],
): Pipeline[] {
  // The ids come from the file, so that a component with a mistake of its own is not also reported as undefined.
  const defined = (section: Section) => Object.keys(asFields(file[section]) ?? {});
  const normalizers = processors.filter(({ definition }) => definition.role === 'normalizer').map(({ id }) => id);
  const build = (name: string, lists: Readonly<Record<Section, readonly string[]>>): Pipeline => ({
    ...lists,
    name,
    normalizer: lists.processors.find((id) => normalizers.includes(id)) ?? DEFAULT_NORMALIZER,
    processors: lists.processors.filter((id) => !normalizers.includes(id) && id !== DEFAULT_NORMALIZER),
  });
  checkScoreNames(source, processors);

  const named = asFields(file.service)?.pipelines;
  if (named == null) {
    const advice = 'a pipeline has one normalize. Merge them, or give each a pipeline under service.pipelines';
    for (const id of normalizers.slice(1)) source.keyError(['processors'], id, advice);
    const all = { receivers: defined('receivers'), processors: defined('processors'), exporters: defined('exporters') };
    return [build('main', all)];
  }
  if (!isFields(named) || Object.keys(named).length === 0) {
    const advice = 'expected a map from name to pipeline. Leave it out for one pipeline with every component';
    source.error(['service', 'pipelines'], advice);
    return [];
  }

  const pipelines = Object.entries(named).map(([name, value]) => {
    const path = ['service', 'pipelines', name];
    check(source, path, pipelineSettings, value ?? {});
    const listed = (section: Section) => ids.safeParse(asFields(value)?.[section]).data;
    const lists = {
      receivers: listed('receivers') ?? defined('receivers'),
      processors: listed('processors') ?? [],
      exporters: listed('exporters') ?? [],
    };
    for (const section of SECTIONS) {
      const known =
        section === 'processors' ? [...new Set([...defined(section), DEFAULT_NORMALIZER])] : defined(section);
      checkReferences(source, [...path, section], lists[section], known);
    }
    for (const [index, id] of lists.processors.entries()) {
      if (index > 0 && (normalizers.includes(id) || id === DEFAULT_NORMALIZER)) {
        source.error([...path, 'processors', index], `"${id}" must come first, and only one normalize can`);
      }
    }
    if (lists.exporters.length === 0) source.warning(path, 'this pipeline has no exporters, so its scores go nowhere');
    return build(name, lists);
  });

  for (const section of SECTIONS) {
    for (const id of defined(section)) {
      const isUsed = pipelines.some(
        (each) => each[section].includes(id) || (section === 'processors' && each.normalizer === id),
      );
      if (!isUsed)
        source.warning([section, id], 'no pipeline uses this. Add it to one under service.pipelines, or remove it');
    }
  }
  for (const id of defined('exporters')) checkRedaction(source, id, pipelines);
  return pipelines;
}

export function redacts({ processors }: Pipeline): boolean {
  return processors.some((id) => id.split('/')[0] === 'redact');
}

/** An exporter gets each row once, from the first pipeline that sends it, so they should all redact or none should. */
function checkRedaction(source: ConfigSource, exporter: string, pipelines: readonly Pipeline[]): void {
  const feeding = pipelines.filter(({ exporters }) => exporters.includes(exporter));
  const [masked, plain] = [feeding.find(redacts), feeding.find((each) => !redacts(each))];
  if (masked && plain)
    source.warning(
      ['exporters', exporter],
      `pipeline "${masked.name}" redacts what it sends here, but "${plain.name}" does not, so this can get unmasked text`,
    );
}

function checkReferences(
  source: ConfigSource,
  path: Path,
  listed: readonly string[],
  defined: readonly string[],
): void {
  const kind = String(path.at(-1)).slice(0, -1);
  for (const [index, id] of listed.entries()) {
    if (!defined.includes(id))
      source.error([...path, index], `${kind} "${id}" is not defined. ${suggest(id, defined, 'Defined')}`);
    else if (listed.indexOf(id) < index) source.error([...path, index], `${kind} "${id}" is listed twice. Remove one`);
  }
}

/** A score's id comes from its name, so two evaluators with one name would overwrite each other. */
function checkScoreNames(source: ConfigSource, processors: readonly Configured<ProcessorDefinition>[]): void {
  const owners = new Map<string, string>();
  for (const { id, name, definition } of processors.filter((each) => makesScores(each.definition))) {
    const owner = owners.get(name);
    const advice = `Rename one: ${definition.type}/another_name`;
    if (owner)
      source.keyError(['processors'], id, `"${id}" and "${owner}" both make scores named "${name}". ${advice}`);
    else owners.set(name, id);
  }
}
