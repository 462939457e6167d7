import { createRequire } from 'node:module';
import { lazy } from './memo.js';

const load = createRequire(import.meta.url);

/** Loads a CommonJS library when it is first used, so that start-up does not pay for a library that is never needed. */
export function onDemand<Library>(name: string): () => Library {
  return lazy(() => load(name) as Library);
}
