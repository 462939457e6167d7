import { cpSync } from 'node:fs';
import { temporaryDirectory } from './files.js';
import { startTestService } from './service.js';

/** Simulates a kill, by starting a new service on a copy of the files of the idle one. */
export async function crash(service, sections) {
  await service.settled();
  const directory = temporaryDirectory();
  cpSync(service.directory, directory, { recursive: true, filter: (path) => !/lock\.mdb/.test(path) });
  await service.stop();
  return startTestService(sections, { directory });
}
