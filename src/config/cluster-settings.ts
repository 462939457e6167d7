import { z } from 'zod';
import type { Resource } from '../component/definition.js';
import { secret, wait } from '../component/settings.js';

const SERVER_ADVICE =
  'expected an address such as "nats://localhost:4222" or "tls://nats.example.com". Credentials have settings of their own';

const server = z
  .string({ error: SERVER_ADVICE })
  .regex(/^((nats|tls):\/\/)?(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?\/?$/i, SERVER_ADVICE);

const nats = z
  .strictObject({
    servers: z
      .preprocess(
        (value) => (typeof value === 'string' ? value.split(',').map((each) => each.trim()) : value),
        z.array(server).min(1),
      )
      .describe('Any of the NATS servers, as a list or with commas between. The rest are discovered.'),
    user: z.string().min(1).optional().describe('With `password`.'),
    password: secret.optional().describe('With `user`.'),
    token: secret.optional().describe('In place of a user.'),
    credentials_file: z.string().optional().describe('A `.creds` file, with a JWT and its NKey seed.'),
    tls: z
      .preprocess(
        (value) => value ?? {},
        z
          .strictObject({
            ca_file: z.string().optional().describe("Trusted in place of the system's authorities. In PEM."),
            cert_file: z.string().optional().describe('A client certificate, in PEM.'),
            key_file: z.string().optional().describe('Its private key, in PEM.'),
          })
          .refine(
            ({ cert_file, key_file }) => !cert_file === !key_file,
            'give both cert_file and key_file, or neither',
          ),
      )
      .optional()
      .describe('Refuses a server without TLS, as a `tls://` address does.'),
  })
  .refine(({ user, password }) => !user === !password, 'give both user and password, or neither')
  .refine(
    ({ user, token, credentials_file }) => [user, token, credentials_file].filter(Boolean).length <= 1,
    'give only one of user, token and credentials_file',
  );

/** The `service.cluster` block. */
export const clusterSettings = z.strictObject({
  nats,
  share: z
    .enum(['all', 'budgets'])
    .default('all')
    .describe("With `budgets`, a sidecar keeps its own traces, and shares only budgets, pass rates and judges' caps."),
  name: z
    .string()
    .regex(/^[a-z][a-z\d-]{0,31}$/i, 'expected up to 32 letters, digits and hyphens, with a letter first')
    .default('evalcol')
    .describe('Processes with one name work together. It begins the name of every stream and subject.'),
  partitions: z
    .int()
    .min(1)
    .max(1024)
    .default(16)
    .describe('The most replicas that can share the scoring. It is fixed when the cluster first starts.'),
  lease: wait
    .pipe(z.number().min(1000, 'expected at least 1s'))
    .prefault('10s')
    .describe('How long a replica may be silent before others take its partitions.'),
});

export type ClusterSettings = z.output<typeof clusterSettings>;

export function filesOf({ nats: { credentials_file, tls } }: ClusterSettings): Resource[] {
  return [
    ...(credentials_file ? [{ setting: ['nats', 'credentials_file'], reads: credentials_file }] : []),
    ...Object.entries(tls ?? {}).flatMap(([key, reads]) => (reads ? { setting: ['nats', 'tls', key], reads } : [])),
  ];
}
