import { describe, onTestFinished } from 'vitest';
import { openStorage } from '../../src/store/storage.js';
import { temporaryDirectory } from '../support/files.js';
import { stateContract, walContract } from './contract.js';

const embedded = (part) => () => {
  const directory = temporaryDirectory();
  let storage = null;
  onTestFinished(() => storage?.close());
  return async () => {
    await storage?.close();
    storage = await openStorage(directory);
    return storage[part];
  };
};

describe('the embedded state', () => stateContract(embedded('state')));
describe('the embedded write-ahead log', () => walContract(embedded('wal')));
