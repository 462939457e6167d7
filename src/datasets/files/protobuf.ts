import { readFileSync } from 'node:fs';
import type { Syntax } from './syntax.js';

/** Each record is the bytes of one message. */
export const protobuf: Syntax = {
  names: ['protobuf'],
  extensions: /\.(pb|binpb|bin|proto|protobuf)$/i,
  read({ path, name, onBytes }) {
    const bytes = readFileSync(path);
    onBytes?.(bytes.length);
    return (framesOf(bytes) ?? [bytes]).map((value, index, all) => ({
      place: all.length > 1 ? `${name} (message ${index + 1})` : name,
      value,
    }));
  },
};

/** The Collector's file exporter prefixes each message with a 4-byte length. Returns undefined for other files. */
function framesOf(bytes: Buffer): Buffer[] | undefined {
  const frames: Buffer[] = [];
  let at = 0;
  while (at + 4 <= bytes.length) {
    const end = at + 4 + bytes.readUInt32BE(at);
    frames.push(bytes.subarray(at + 4, end));
    at = end;
  }
  return at === bytes.length ? frames : undefined;
}
