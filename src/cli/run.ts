import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { leavePass } from '../admin/pass.js';
import { type AdminServer, startAdmin } from '../admin/server.js';
import { formatEndpoint } from '../component/settings.js';
import type { Config } from '../config/load.js';
import { DEFAULT_ADMIN_ENDPOINT } from '../config/service-settings.js';
import { formatFinding } from '../config/source.js';
import { messageOf, SetupError } from '../lib/errors.js';
import { lazy } from '../lib/memo.js';
import { type Service, startService } from '../service/service.js';
import { findConfig } from './config-file.js';
import { type ProcessHost, processHost, stopRequested } from './host.js';
import { reloadOnHangUp } from './reload.js';

/** A probe that comes during an ordinary start waits for it, within Kubernetes' default timeout of a second. */
const PROBE_PATIENCE_MS = 800;

export async function run(options: { config?: string }): Promise<number> {
  // The few rows that history builds in full can lead V8 to put every row in the old generation, which costs a fifth more CPU.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // Waking other threads for a collection of a few milliseconds costs more than they save.
  setFlagsFromString('--no-parallel-scavenge');
  // After a lull V8 leaves a small heap so little room to grow that one full collection follows another.
  setFlagsFromString('--heap-growing-percent=150');
  const stop = stopRequested();
  const { file, config, findings } = await findConfig(options.config);
  if (!config) throw new SetupError(findings.map(formatFinding).join('\n'));
  const { traces } = config.service.telemetry;
  const telemetry = traces && (await import('./telemetry.js')).exportOwnSpans(traces);
  const host = { ...processHost(), tracer: telemetry?.tracer };
  for (const finding of findings) host.log.warn({}, formatFinding(finding));

  const start = lazy(() => startService(config, host));
  reloadOnHangUp(options.config, config, host, start);
  // Up first and down last, so that a long recovery does not fail a liveness probe.
  const admin = await openAdmin(config, host, start);
  try {
    const service = await start();
    await leavePass(service.storage, admin).catch((error) =>
      host.log.warn({}, `"evalcol explain" and "evalcol outbox" will not reach this process: ${messageOf(error)}`),
    );
    const listening = Object.values(service.urls).flatMap((urls) =>
      Object.entries(urls).map(([protocol, url]) => `${url} (OTLP/${protocol})`),
    );
    host.log.info(
      { config: file, receivers: service.urls, admin: admin?.url },
      `Ready. Send traces to ${listening.join(' or ')}. ${admin ? `Dashboard: ${admin.url}/ ` : ''}Config: ${file}`,
    );

    await Promise.race([stop, service.failed.then((error) => Promise.reject(error))]);
    host.log.info({}, 'Stopping');
    await service.stop();
    host.log.info({}, `Stopped. ${service.status().openTraces} open trace(s) stay on disk for the next start`);
    return 0;
  } finally {
    await admin?.close();
    await telemetry?.close();
  }
}

async function openAdmin(
  config: Config,
  host: ProcessHost,
  started: () => Promise<Service>,
): Promise<AdminServer | undefined> {
  const { endpoint, token } = config.service.admin;
  const running = () => {
    const patience = sleep(PROBE_PATIENCE_MS, undefined, { ref: false });
    return Promise.race([started().catch(() => undefined), patience]);
  };
  try {
    return await startAdmin({ endpoint: endpoint ?? DEFAULT_ADMIN_ENDPOINT, token }, host, running);
  } catch (error) {
    const problem = `Cannot listen on ${formatEndpoint(endpoint ?? DEFAULT_ADMIN_ENDPOINT)} (service.admin.endpoint): ${messageOf(error)}`;
    if (endpoint) throw new SetupError(problem);
    host.log.warn({}, `${problem}. Running without probes or metrics, and with no dashboard`);
    return undefined;
  }
}
