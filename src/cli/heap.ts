import { setFlagsFromString } from 'node:v8';

/** Loading code would grow the young generation to its full 32 MB, which an idle service would then hold. */
export function tuneHeapForLoading(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
}

export function tuneHeapForTraffic(): void {
  setFlagsFromString('--semi-space-growth-factor=2');
  // The few rows that history builds in full can lead V8 to put every row in the old generation, which costs a fifth more CPU.
  setFlagsFromString('--no-allocation-site-pretenuring');
}
