import type { Definition } from '../component/definition.js';
import type { Exporter, ExporterDefinition } from '../component/exporter.js';
import type { FormatDefinition } from '../component/format.js';
import type { ProcessorDefinition } from '../component/processor.js';
import type { Receiver } from '../component/receiver.js';
import { exporters } from '../exporters/index.js';
import type { ProviderDefinition } from '../judges/provider.js';
import { providers } from '../judges/providers/index.js';
import type { ConventionDefinition } from '../normalize/convention.js';
import { processors } from '../processors/index.js';
import { receivers } from '../receivers/index.js';

/** The types that a config can use, of each kind. */
export interface Registry {
  readonly receivers: readonly Definition<Receiver>[];
  readonly processors: readonly ProcessorDefinition[];
  readonly exporters: readonly ExporterDefinition[];
  readonly judges: readonly ProviderDefinition[];
  /** These two list only what plug-ins add. The built-in ones are tried after them. */
  readonly conventions: readonly ConventionDefinition[];
  readonly formats: readonly FormatDefinition[];
}

/** The default export of a plug-in. */
export type Plugin = Partial<Omit<Registry, 'exporters'> & { readonly exporters: readonly Definition<Exporter>[] }>;

export const builtIn: Registry = { receivers, processors, exporters, judges: providers, conventions: [], formats: [] };
