import protobuf from 'protobufjs/minimal.js';
import type { Payload } from '../component/receiver.js';
import { delimited, varint } from './protobuf-reader.js';

type Format = Payload['format'];

/** The gRPC status codes that OTLP uses, in HTTP replies too. */
export const RpcCode = {
  invalidArgument: 3,
  notFound: 5,
  permissionDenied: 7,
  resourceExhausted: 8,
  unimplemented: 12,
  unavailable: 14,
  unauthenticated: 16,
} as const;

const finish = (writer: protobuf.Writer) => Buffer.from(writer.finish());

/** An `Export…ServiceResponse`. Full success leaves `partial_success` unset. */
export function exportResponse(format: Format, signal: string, rejected: number, message: string | undefined): Buffer {
  if (message === undefined) return Buffer.from(format === 'json' ? '{}' : '');
  if (format === 'json') {
    const count = signal === 'logs' ? 'rejectedLogRecords' : 'rejectedSpans';
    return Buffer.from(JSON.stringify({ partialSuccess: { [count]: String(rejected), errorMessage: message } }));
  }
  const writer = protobuf.Writer.create().uint32(delimited(1)).fork();
  return finish(writer.uint32(varint(1)).int64(rejected).uint32(delimited(2)).string(message).ldelim());
}

/** A `google.rpc.Status`. `retryInfo` becomes its one detail. */
export function rpcStatus(format: Format, code: number, message: string, retryInfo?: Buffer): Buffer {
  if (format === 'json') return Buffer.from(JSON.stringify({ code, message }));
  const writer = protobuf.Writer.create().uint32(varint(1)).int32(code).uint32(delimited(2)).string(message);
  if (retryInfo) {
    writer.uint32(delimited(3)).fork().uint32(delimited(1)).string('type.googleapis.com/google.rpc.RetryInfo');
    writer.uint32(delimited(2)).bytes(retryInfo).ldelim();
  }
  return finish(writer);
}

/** A `google.rpc.RetryInfo`. */
export function retryInfo(seconds: number): Buffer {
  return finish(protobuf.Writer.create().uint32(delimited(1)).fork().uint32(varint(1)).int64(seconds).ldelim());
}
