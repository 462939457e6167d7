import type { Checkpoint } from '../commit/checkpoints.js';

/** What brings logged requests into assembly: a `Backlog` on a lone process, and a `Follower` in a cluster. */
export interface LogFeed {
  /** Every request that was in the log before this time is in assembly. */
  readonly watermark: number;
  /** Whether no accepted request is known to be waiting in the log. */
  readonly isEmpty: boolean;
  /** Why no more should be appended, if that is so. */
  readonly refusal?: string | undefined;
  /** Crash recovery: reopens the traces that the last process left unfinished, from the checkpoint on. */
  recover(checkpoint: Checkpoint): Promise<void>;
  start(fail: (error: unknown) => void): void;
  /** Resolves when the requests that are known to be waiting are in assembly. */
  drain(): Promise<void>;
  /** Stops reading. What is unread stays in the log. */
  stop(): Promise<void>;
}
