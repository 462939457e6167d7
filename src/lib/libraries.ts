import { createRequire } from 'node:module';
import { lazy } from './memo.js';

const load = createRequire(import.meta.url);

/** Loads a CommonJS library when it is first used, so that a start does not pay for what may never be. */
export function onDemand<Library>(name: string): () => Library {
  return lazy(() => load(name) as Library);
}
