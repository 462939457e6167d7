import pLimit from 'p-limit';
import type { Host } from '../component/host.js';
import type { Config } from '../config/load.js';
import { formatFinding } from '../config/source.js';
import { messageOf, SetupError } from '../lib/errors.js';
import { revealedJson } from '../lib/secret.js';
import type { Service } from '../service/service.js';
import { requireConfig } from './config-file.js';

/** Reloads the config at each SIGHUP. Signals that arrive during a reload or during startup cause one reload afterwards. */
export function reloadOnHangUp(
  named: string | undefined,
  first: Config,
  host: Host,
  started: () => Promise<Service>,
): void {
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
