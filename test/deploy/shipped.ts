import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { directoryWith, ROOT } from '../support/files.js';
import { startProcess } from '../support/process.js';

export const read = (file) => readFileSync(join(ROOT, file), 'utf8');

export const [configMap, workload] = parseAllDocuments(read('deploy/kubernetes.yaml')).map((each) => each.toJS());

export const clusterManifests = parseAllDocuments(read('deploy/cluster.yaml')).map((each) => each.toJS());

const filesIn = (folder) => readdirSync(join(ROOT, folder)).map((name) => `${folder}/${name}`);

/** The text of every evalcol config in the repository, by file. */
export const CONFIGS = {
  ...Object.fromEntries(
    [
      ...filesIn('config').filter((file) => file.endsWith('.yaml')),
      ...filesIn('examples')
        .filter((each) => !each.includes('.'))
        .flatMap(filesIn)
        .filter((file) => file.endsWith('/evalcol.yaml')),
      'deploy/evalcol.yaml',
    ].map((file) => [file, read(file)]),
  ),
  'deploy/kubernetes.yaml': configMap.data['evalcol.yaml'],
};

/** Runs a config as it is written, but on free loopback ports, in a temporary directory, and with a short wait. */
export async function startShipped(text, environment) {
  const config = parse(text.replaceAll('/var/lib/evalcol/', './'));
  const endpoint = '127.0.0.1:0';
  config.receivers.otlp = { ...config.receivers.otlp, protocols: { http: { endpoint } } };
  const { admin, assembly } = config.service ?? {};
  config.service = { ...config.service, admin: { ...admin, endpoint }, assembly: { ...assembly, quiet: '100ms' } };
  const directory = directoryWith({ 'evalcol.yaml': config });
  return { directory, ...(await startProcess(directory, environment)) };
}
