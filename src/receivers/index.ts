import type { Definition } from '../component/definition.js';
import type { Receiver } from '../component/receiver.js';
import { otlp } from './otlp/index.js';

export const receivers: readonly Definition<Receiver>[] = [otlp];
