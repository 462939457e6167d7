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
      .describe('One or more NATS server addresses, as a list or separated by commas. The others are discovered.'),
    user: z.string().min(1).optional().describe('The NATS user name. Requires `password`.'),
    password: secret.optional().describe('The password of `user`.'),
    token: secret.optional().describe('A NATS token, as an alternative to `user` and `password`.'),
    credentials_file: z.string().optional().describe('A NATS `.creds` file, which holds a JWT and its NKey seed.'),
    tls: z
      .preprocess(
        (value) => value ?? {},
        z
          .strictObject({
            ca_file: z.string().optional().describe("A PEM file of CA certificates to trust instead of the system's."),
            cert_file: z.string().optional().describe('A PEM file with the client certificate.'),
            key_file: z.string().optional().describe("A PEM file with the client certificate's private key."),
          })
          .refine(
            ({ cert_file, key_file }) => !cert_file === !key_file,
            'give both cert_file and key_file, or neither',
          ),
      )
      .optional()
      .describe('Setting this block requires TLS of the server, as a `tls://` address does.'),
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
    .describe(
      "With `budgets`, each process keeps its own traces and shares only budgets, pass rates and judges' caps.",
    ),
  name: z
    .string()
    .regex(/^[a-z][a-z\d-]{0,31}$/i, 'expected up to 32 letters, digits and hyphens, with a letter first')
    .default('evalcol')
    .describe('Processes with the same name form one cluster. The name prefixes every NATS stream and subject.'),
  partitions: z
    .int()
    .min(1)
    .max(1024)
    .default(16)
    .describe('The number of partitions, which limits how many replicas can score. Fixed at the first start.'),
  lease: wait
    .pipe(z.number().min(1000, 'expected at least 1s'))
    .prefault('10s')
    .describe('How long a replica may be unresponsive before other replicas take over its partitions.'),
});

export type ClusterSettings = z.output<typeof clusterSettings>;

/** Returns the files that the cluster settings name, so that loading can check that they exist. */
export function clusterFiles({ nats: { credentials_file, tls } }: ClusterSettings): Resource[] {
  const file = (reads: string | undefined, ...keys: string[]) =>
    reads ? [{ setting: ['service', 'cluster', 'nats', ...keys], reads }] : [];
  return [
    ...file(credentials_file, 'credentials_file'),
    ...Object.entries(tls ?? {}).flatMap(([key, path]) => file(path, 'tls', key)),
  ];
}
