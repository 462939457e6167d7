import { beforeEach } from 'vitest';
import { SEED } from './scale.js';

beforeEach(({ onTestFailed }) => onTestFailed(() => console.error(`To repeat this: SEED=${SEED} npm run test:faults`)));
