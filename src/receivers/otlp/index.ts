import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import type { Resource } from '../../component/definition.js';
import { defineReceiver } from '../../component/receiver.js';
import { endpoint, formatEndpoint, formatSize, secret, section, size } from '../../component/settings.js';
import { messageOf, SetupError } from '../../lib/errors.js';
import { MAX_REQUEST_BYTES } from '../../otlp/decode.js';
import { corsSettings } from './cors.js';
import { ExportHandler } from './handler.js';
import type { Transport } from './transport.js';

const listener = (address: string) => ({
  endpoint: endpoint
    .prefault(address)
    .describe('The address to listen on. Use `0.0.0.0` to accept connections from other machines.'),
  tls: z
    .strictObject({
      cert_file: z.string().describe('The certificate chain, in PEM.'),
      key_file: z.string().describe("The certificate's private key, in PEM."),
    })
    .optional(),
});

const http = section({
  ...listener('localhost:4318'),
  cors: corsSettings.optional().describe('Which web pages may send. Any other request with an `Origin` gets 403.'),
}).optional();
const grpc = section(listener('localhost:4317')).optional();

const config = z.strictObject({
  protocols: section({ http, grpc })
    .refine(({ http, grpc }) => http ?? grpc, 'name at least one protocol: http or grpc')
    .prefault({ http: {} })
    .describe('The receiver listens only for the protocols that are listed.'),
  auth: z.strictObject({ bearer_token: secret.describe('The token that every request must send.') }).optional(),
  max_request_size: size
    .pipe(
      z
        .number()
        .min(1024, 'expected at least 1KiB')
        .max(MAX_REQUEST_BYTES, `expected at most ${formatSize(MAX_REQUEST_BYTES)}`),
    )
    .prefault('64MiB')
    .describe('The largest body, counted after decompression.'),
});

/** A transport's library is loaded only if the config enables its protocol. */
const TRANSPORTS = {
  http: async () => (await import('./http.js')).serveHttp,
  grpc: async () => (await import('./grpc.js')).serveGrpc,
};

function enabledProtocols({ protocols }: z.output<typeof config>) {
  return (['http', 'grpc'] as const).flatMap((name) => (protocols[name] ? [{ name, ...protocols[name] }] : []));
}

export const otlp = defineReceiver({
  type: 'otlp',
  summary:
    'Receives traces and logs over OTLP/HTTP (protobuf or JSON) and OTLP/gRPC, and answers once they are on disk.',
  config,
  examples: [
    { protocols: { http: { endpoint: '0.0.0.0:4318' }, grpc: {} }, auth: { bearer_token: '${env:OTLP_TOKEN}' } },
  ],
  resources: (settings) =>
    enabledProtocols(settings).flatMap(({ name, endpoint: listens, tls }): Resource[] => [
      { setting: ['protocols', name, 'endpoint'], listens },
      ...Object.entries(tls ?? {}).map(([key, reads]) => ({ setting: ['protocols', name, 'tls', key], reads })),
    ]),
  create(settings, context) {
    const open: Transport[] = [];
    const read = (path: string) => readFile(context.resolvePath(path));
    return {
      async start(consumer) {
        const handler = new ExportHandler(consumer, context, settings.max_request_size, settings.auth?.bearer_token);
        const urls: Record<string, string> = {};
        for (const { name, endpoint: address, tls: files, ...own } of enabledProtocols(settings)) {
          try {
            const tls = files && { cert: await read(files.cert_file), key: await read(files.key_file) };
            const transport = await (await TRANSPORTS[name]())(handler, { ...own, endpoint: address, tls });
            open.push(transport);
            urls[name] = `${tls ? 'https' : 'http'}://${formatEndpoint({ ...address, port: transport.port })}`;
          } catch (error) {
            const cause = /EADDRINUSE/.test(messageOf(error))
              ? 'the port is in use. Stop what is using it, or choose another'
              : messageOf(error);
            throw new SetupError(
              `Cannot listen on ${formatEndpoint(address)} (receivers.${context.id}.protocols.${name}): ${cause}`,
            );
          }
        }
        return urls;
      },
      async stop() {
        await Promise.all(open.splice(0).map((transport) => transport.close()));
      },
    };
  },
});
