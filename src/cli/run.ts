import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import pLimit from 'p-limit';
import { writeAdminFile } from '../admin/admin-file.js';
import { type AdminServer, startAdmin } from '../admin/server.js';
import { formatEndpoint } from '../component/settings.js';
import type { Config } from '../config/load.js';
import { DEFAULT_ADMIN_ENDPOINT } from '../config/service-settings.js';
import { formatFinding } from '../config/source.js';
import { messageOf, SetupError } from '../lib/errors.js';
import { lazy } from '../lib/memo.js';
import { revealedJson } from '../lib/secret.js';
import { describeCatalogue } from '../pricing/catalogue-file.js';
import { type Service, startService } from '../service/service.js';
import { requireConfig } from './config-file.js';
import { type ProcessHost, processHost, stopRequested } from './host.js';

/** How long a probe waits for the service to start. It is below Kubernetes' default probe timeout of one second. */
const PROBE_WAIT_MS = 800;

export async function run(options: { config?: string }): Promise<void> {
  // The few rows that the history builds in full can make V8 allocate all rows in the old generation, at 20% more CPU.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // A young-generation collection takes a few milliseconds, so waking helper threads costs more than it saves.
  setFlagsFromString('--no-parallel-scavenge');
  // After an idle period, V8 gives a small heap so little room to grow that full collections run back to back.
  setFlagsFromString('--heap-growing-percent=150');
  const stop = stopRequested();
  const { file, config, findings } = await requireConfig(options.config);
  const { traces } = config.service.telemetry;
  const telemetry = traces && (await import('./telemetry.js')).exportOwnSpans(traces);
  const host = { ...processHost(), tracer: telemetry?.tracer };
  for (const finding of findings) host.log.warn({}, formatFinding(finding));

  const start = lazy(() => startService(config, host));
  reloadOnHangUp(options.config, config, host, start);
  // The admin server starts first and stops last, so that a long recovery does not fail a liveness probe.
  const admin = await openAdmin(config, host, start);
  try {
    const service = await start();
    await writeAdminFile(service.storage, admin).catch((error) =>
      host.log.warn({}, `"evalcol explain" and "evalcol outbox" will not reach this process: ${messageOf(error)}`),
    );
    const listening = Object.values(service.urls).flatMap((urls) =>
      Object.entries(urls).map(([protocol, url]) =>
        /^(http|grpc)$/.test(protocol) ? `${url} (OTLP/${protocol})` : `${url} (${protocol})`,
      ),
    );
    host.log.info(
      { config: file, receivers: service.urls, admin: admin?.url },
      `Ready. Send traces to ${listening.join(' or ')}. ${admin ? `Dashboard: ${admin.url}/ ` : ''}Prices: ${describeCatalogue()}. Config: ${file}`,
    );

    await Promise.race([stop, service.failed.then((error) => Promise.reject(error))]);
    host.log.info({}, 'Stopping');
    await service.stop();
    host.log.info({}, `Stopped. ${service.status().openTraces} open trace(s) stay on disk for the next start`);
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
  const { endpoint: configured, token } = config.service.admin;
  const endpoint = configured ?? DEFAULT_ADMIN_ENDPOINT;
  const running = () => {
    const timeout = sleep(PROBE_WAIT_MS, undefined, { ref: false });
    return Promise.race([started().catch(() => undefined), timeout]);
  };
  try {
    return await startAdmin({ endpoint, token }, host, running);
  } catch (error) {
    const problem = `Cannot listen on ${formatEndpoint(endpoint)} (service.admin.endpoint): ${messageOf(error)}`;
    if (configured) throw new SetupError(problem);
    host.log.warn({}, `${problem}. Running without probes or metrics, and with no dashboard`);
    return undefined;
  }
}

/** Reloads the config at each SIGHUP. Signals that arrive during a reload or during startup cause one reload afterwards. */
function reloadOnHangUp(named: string | undefined, first: Config, host: ProcessHost, started: () => Promise<Service>) {
  const { log, counters } = host;
  const reload = async () => {
    try {
      const service = await started();
      const { file, config, findings } = await requireConfig(named);
      for (const finding of findings) log.warn({}, formatFinding(finding));
      for (const block of ['admin', 'telemetry'] as const)
        if (revealedJson(config.service[block]) !== revealedJson(first.service[block]))
          throw new SetupError(`A change under service.${block} needs a restart`);
      await service.reload(config);
      counters.add('reloads', { outcome: 'applied' });
      log.info({ config: file }, `Reloaded ${file}`);
    } catch (error) {
      counters.add('reloads', { outcome: 'refused' });
      log.error({}, `The new config is refused, and the old one keeps running. ${messageOf(error)}`);
    }
  };
  const oneAtATime = pLimit(1);
  process.on('SIGHUP', () => {
    if (oneAtATime.pendingCount === 0) void oneAtATime(reload);
  });
}
