import { JetStreamApiCodes } from '@nats-io/jetstream';
import type { MsgHdrs } from '@nats-io/transport-node';
import { type Client, TIMEOUT_MS } from './link.js';
import { apiCodeOf } from './provision.js';

// JetStream can refuse a message unless the subject's last is a given one. But before 2.9.20 a cluster checks that only
// on receipt, so rivals that arrive together are all stored (nats-server issue 4320). Each message therefore names the
// one that it follows, and its writer has won only if it is the very next on its subject. Readers pass over the others.

const FOLLOWS = 'Evalcol-Follows';
const WRONG_SEQUENCE_CODES: readonly unknown[] = [
  JetStreamApiCodes.StreamWrongLastSequence,
  JetStreamApiCodes.StreamWrongLastSequenceUnknown,
];

/**
 * Gives the message's sequence number, or undefined if the subject's last was not `after` (0 for none). What came first
 * may be an earlier try of the same message.
 */
export async function publishAfter(
  { jetStream }: Client,
  subject: string,
  after: number,
  data: Buffer,
  headers: MsgHdrs,
): Promise<number | undefined> {
  try {
    headers.set(FOLLOWS, String(after));
    const options = { headers, expect: { lastSubjectSequence: after }, timeout: TIMEOUT_MS };
    return (await jetStream.publish(subject, data, options)).seq;
  } catch (error) {
    if (WRONG_SEQUENCE_CODES.includes(apiCodeOf(error))) return undefined;
    throw error;
  }
}

/** Undefined for a message that was published with no condition. */
export function predecessorOf(headers: { get(name: string): string } | undefined): number | undefined {
  const text = headers?.get(FOLLOWS);
  return text ? Number(text) : undefined;
}
