import type { Readable } from 'node:stream';

export type BodyError = 'too_large' | 'no_room' | 'cut_off';

/** Reads the bodies of HTTP requests and gRPC calls under one memory limit. Bytes are counted on arrival: most SDKs send no length. */
export class BodyReader {
  readonly #limit: number;
  #availableBytes: number;

  constructor(limit: number) {
    this.#limit = limit;
    this.#availableBytes = Math.max(2 * limit, 32 * 2 ** 20);
  }

  /**
   * `framing` is the size of a prefix that ends in the message's length, in four bytes. After an error, the
   * rest of the body is drained and the socket stays open, so the sender can read the reply.
   */
  read(stream: Readable, framing = 0): Promise<Buffer | BodyError> {
    return new Promise((resolve) => {
      let chunks: Buffer[] = [];
      let length = 0;
      const settle = (result: Buffer | BodyError) => {
        stream.off('data', take).off('end', finish).off('close', abort).resume();
        this.#availableBytes += length;
        chunks = [];
        resolve(result);
      };
      const take = (chunk: Buffer) => {
        chunks.push(chunk);
        length += chunk.length;
        this.#availableBytes -= chunk.length;
        const hasNewPrefix = length >= framing && length - chunk.length < framing;
        const declared = hasNewPrefix ? Buffer.concat(chunks, framing).readUInt32BE(framing - 4) : 0;
        if (Math.max(declared, length - framing) > this.#limit) settle('too_large');
        else if (this.#availableBytes < 0) settle('no_room');
      };
      const finish = () => settle(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks, length));
      const abort = () => settle('cut_off');
      if (stream.destroyed) abort();
      else stream.on('data', take).on('end', finish).on('close', abort);
    });
  }
}
