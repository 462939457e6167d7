import { z } from 'zod';
import { ContractError } from '../lib/errors.js';
import type { Prices } from '../model/prices.js';
import type { Host } from './host.js';
import type { Judge } from './judge.js';
import type { Endpoint } from './settings.js';

export interface ComponentContext extends Host {
  /** The key in the config, such as `jsonl/rows`. */
  readonly id: string;
  /** The part after the slash, else the type. */
  readonly name: string;
  readonly prices: Prices;
  readonly judges: ReadonlyMap<string, Judge>;
  /** Masks text as every `redact` in the component's pipelines would. It must not be called during `create`. */
  mask(text: string): string;
  /** Makes a path from the config absolute. */
  resolvePath(path: string): string;
}

/** A file or a port that a setting names. Declaring it lets `validate` check it without opening it. */
export type Resource = { readonly setting: readonly string[] } & (
  | { readonly reads: string }
  | { readonly writes: string }
  | { readonly listens: Endpoint }
);

/** A type of component. Its schema is the one source of its config's types, defaults, validation and reference. */
export interface Definition<Component, Schema extends z.ZodType = z.ZodType> {
  readonly type: string;
  readonly summary: string;
  readonly config: Schema;
  /** Settings to show in the reference. */
  readonly examples?: readonly unknown[];
  resources?(config: z.output<Schema>): readonly Resource[];
  /** Must open no socket or file. Those wait until the component starts or is first used. */
  create(config: z.output<Schema>, context: ComponentContext): Component;
}

/** Adds the settings that the runtime applies to a definition's own. A clash is refused, since one would hide the other. */
export function withSettings(
  { type, config }: Pick<Definition<unknown>, 'type' | 'config'>,
  added: z.ZodRawShape,
): z.ZodObject {
  if (!(config instanceof z.ZodObject)) throw new ContractError(`${type}: config must be z.strictObject({ … })`);
  const clash = Object.keys(added).find((key) => key in config.shape && config.shape[key] !== added[key]);
  if (clash)
    throw new ContractError(`${type}: evalcol adds a setting named "${clash}" itself. Give yours another name`);
  return config.safeExtend(added);
}
