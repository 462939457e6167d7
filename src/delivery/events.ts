import type { SendResult } from '../component/exporter.js';
import { type Host, occasionalWarnings } from '../component/host.js';
import { addIfNew } from '../lib/lists.js';

export type Retry = Extract<SendResult, { status: 'retry' }>;

/** What an outbox and its sender report. They neither log nor count, so they also work outside the service. */
export interface DeliveryEvents {
  count?(outcome: 'queued' | 'delivered' | 'postponed', records: number): void;
  rejected?(records: number, reason: string): void;
  /** `reason` labels a counter, and `why` is for a person. */
  dropped?(records: number, reason: string, why: string): void;
  postponedForLong?(reason: string): void;
  sendFailed?(error: Retry): void;
  /** A send has succeeded after `error`. */
  recovered?(error: Retry): void;
}

/**
 * Turns one channel's events into the service's logs and counters. The channels of an exporter share `loggedErrors`, so
 * that a wrong key is logged once and not once for each channel.
 */
export function loggedEvents(id: string, host: Host, loggedErrors = new Set<string>()): Required<DeliveryEvents> {
  const { log, counters } = host;
  const warn = occasionalWarnings(host);
  const count = (outcome: string, records: number) => {
    if (records > 0) counters.add('exports', { exporter: id, outcome }, records);
  };
  const topicOf = ({ isPermanent, reason }: Retry) => (isPermanent ? reason : id);
  return {
    count,
    rejected(records, reason) {
      count('rejected', records);
      const advice = '"evalcol outbox" lists and retries them';
      warn('rejected', `Exporter ${id} had ${records} record(s) rejected: ${reason}. ${advice}`);
    },
    dropped(records, reason, why) {
      count('dropped', records);
      counters.add('dropped', { item: 'record', reason }, records);
      warn(reason, `Exporter ${id} is dropping records: ${why}`);
    },
    postponedForLong: (reason) =>
      warn('postponed', `Exporter ${id} has been trying records for over a minute: ${reason}`),
    sendFailed(error) {
      count('failed_attempts', 1);
      if (!addIfNew(loggedErrors, topicOf(error))) return;
      const [exporter, sideChannel] = id.split('#');
      const others = sideChannel
        ? `. The rest of ${exporter} will pause on the same error without logging it again`
        : '';
      const fields = { exporter: id };
      if (error.isPermanent)
        log.error(fields, `Exporter ${id} is paused, and its records wait on disk: ${error.reason}${others}`);
      else log.warn(fields, `Exporter ${id} failed. Its records wait on disk, and it will be retried: ${error.reason}`);
    },
    recovered(error) {
      log.info({ exporter: id }, `Exporter ${id} works again`);
      for (const topic of [id, topicOf(error)]) loggedErrors.delete(topic);
    },
  };
}
