import { JetStreamApiCodes } from '@nats-io/jetstream';
import type { MsgHdrs } from '@nats-io/transport-node';
import { type Client, TIMEOUT_MS } from './link.js';
import { apiCodeOf } from './provision.js';

/** Newer servers have codes of their own for a rival that is still being copied. */
const OVERTAKEN = [JetStreamApiCodes.StreamWrongLastSequence, JetStreamApiCodes.StreamWrongLastSequenceUnknown, 10158];

/**
 * Publishes only if the subject's last message is the one numbered `after`, or with 0, if it has none. Gives the new
 * sequence number, or undefined if another message came first, which may be an earlier try of this one.
 *
 * Before 2.9.20 a cluster checks that only on receipt, so rivals that arrive together all pass (nats-server issue 4320).
 * Message ids are checked in order, so rivals are given the same one, and all but the first are dropped as duplicates.
 */
export async function publishAfter(
  { jetStream }: Client,
  subject: string,
  after: number,
  data: Buffer,
  headers?: MsgHdrs,
): Promise<number | undefined> {
  try {
    const fence = { expect: { lastSubjectSequence: after }, msgID: `${subject}@${after}` };
    const { seq, duplicate } = await jetStream.publish(subject, data, { ...fence, headers, timeout: TIMEOUT_MS });
    return duplicate ? undefined : seq;
  } catch (error) {
    if (OVERTAKEN.includes(apiCodeOf(error) ?? 0)) return undefined;
    throw error;
  }
}
