import { JetStreamApiCodes } from '@nats-io/jetstream';
import type { MsgHdrs } from '@nats-io/transport-node';
import { type Client, TIMEOUT_MS } from './link.js';
import { apiCodeOf } from './provision.js';

// JetStream can reject a message unless the subject's last sequence is the expected one. Before 2.9.20, a cluster
// checks that only on receipt, so concurrent messages can all be stored (nats-server issue 4320). Each message
// therefore names its predecessor, and wins only if it directly follows it on the subject. Readers skip the losers.

const FOLLOWS = 'Evalcol-Follows';
const WRONG_SEQUENCE_CODES: readonly unknown[] = [
  JetStreamApiCodes.StreamWrongLastSequence,
  JetStreamApiCodes.StreamWrongLastSequenceUnknown,
];

/**
 * Returns the message's sequence number, or undefined if the subject's last sequence was not `after` (0 for an empty
 * subject). The conflicting message may be an earlier attempt to publish this same one.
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

/** Returns the `after` that a message was published with, or undefined if it was published unconditionally. */
export function predecessorOf(headers: { get(name: string): string } | undefined): number | undefined {
  const text = headers?.get(FOLLOWS);
  return text ? Number(text) : undefined;
}
