import type { IncomingMessage } from 'node:http';

type BodyError = 'too_large' | 'no_room' | 'cut_off';

/** Reads request bodies under one shared memory limit. Bytes are counted on arrival: most SDKs send no length. */
export class BodyReader {
  readonly #limit: number;
  #availableBytes: number;

  constructor(limit: number) {
    this.#limit = limit;
    this.#availableBytes = Math.max(2 * limit, 32 * 2 ** 20);
  }

  /** After an error, the rest of the body is drained and the socket stays open, so the sender can read the reply. */
  read(request: IncomingMessage): Promise<Buffer | BodyError> {
    if (Number(request.headers['content-length']) > this.#limit) return Promise.resolve('too_large');
    return new Promise((resolve) => {
      let chunks: Buffer[] = [];
      let length = 0;
      const settle = (result: Buffer | BodyError) => {
        request.off('data', take).off('end', finish).off('close', abort).resume();
        this.#availableBytes += length;
        chunks = [];
        resolve(result);
      };
      const take = (chunk: Buffer) => {
        chunks.push(chunk);
        length += chunk.length;
        this.#availableBytes -= chunk.length;
        if (length > this.#limit) settle('too_large');
        else if (this.#availableBytes < 0) settle('no_room');
      };
      const finish = () => settle(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks, length));
      const abort = () => settle('cut_off');
      if (request.destroyed) abort();
      else request.on('data', take).on('end', finish).on('close', abort);
    });
  }
}
