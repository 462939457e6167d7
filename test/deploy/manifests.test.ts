import { expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { directoryWith } from '../support/files.js';
import { startLangfuse } from '../support/platforms/langfuse.js';
import { evalcol } from '../support/process.js';
import { refundRun } from '../support/spans.js';
import { CONFIGS, clusterManifests, read, startShipped, workload } from './shipped.js';

const TOKEN = 'a-token-for-these-tests-only';
const SECRETS = { EVALCOL_ADMIN_TOKEN: TOKEN, LANGFUSE_PUBLIC_KEY: 'pk', LANGFUSE_SECRET_KEY: 'sk' };
/** Shutdown waits up to ten seconds for slow evaluators, and ten for delivery. */
const MAX_SHUTDOWN_SECONDS = 20;

const dockerfile = read('Dockerfile');
const compose = parse(read('deploy/compose.yaml')).services.evalcol;
const pod = workload.spec.template.spec;
const [sidecar] = pod.initContainers;
const probes = [sidecar.startupProbe, sidecar.readinessProbe, sidecar.livenessProbe].map(({ httpGet }) => httpGet);
const portOf = ({ endpoint }) => endpoint.split(':').at(-1);

test.each(['deploy/evalcol.yaml', 'deploy/kubernetes.yaml'])('%s is valid, but only with a token', async (file) => {
  const cwd = directoryWith({ 'evalcol.yaml': CONFIGS[file] });
  const validate = (env) => evalcol(['validate'], { cwd, env });
  expect(await validate(SECRETS)).toMatchObject({ code: 0, stdout: 'evalcol.yaml is valid.\n' });
  expect(await validate({ ...SECRETS, EVALCOL_ADMIN_TOKEN: undefined })).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('EVALCOL_ADMIN_TOKEN is not set'),
  });
});

test('the image holds all that the package does, and runs as the user that the pod expects', () => {
  const copied = [...dockerfile.matchAll(/^COPY --from=build \/app\/(\S+)/gm)].map(([, path]) => path);
  expect(copied).toEqual(expect.arrayContaining(JSON.parse(read('package.json')).files));
  const { runAsUser, runAsGroup } = sidecar.securityContext;
  expect(runAsUser).toBeGreaterThan(0);
  expect(dockerfile).toContain(`\nUSER ${runAsUser}:${runAsGroup}\n`);
});

test('Compose publishes each port on loopback only, keeps the storage, and waits out a shutdown', () => {
  const { receivers, service } = parse(CONFIGS['deploy/evalcol.yaml']);
  const ports = [...Object.values(receivers.otlp.protocols), service.admin].map(portOf).sort();
  expect(compose.ports).toEqual(ports.map((port) => `127.0.0.1:${port}:${port}`));
  expect(compose.volumes).toContain(`data:${service.storage.directory.replace(/\/[^/]+$/, '')}`);
  expect(Number.parseInt(compose.stop_grace_period, 10)).toBeGreaterThan(MAX_SHUTDOWN_SECONDS);
});

test("the sidecar outlives the agent, and its probes, volume and the agent's endpoint match its config", () => {
  const { receivers, service } = parse(CONFIGS['deploy/kubernetes.yaml']);
  expect(sidecar.restartPolicy).toBe('Always');
  expect(pod.terminationGracePeriodSeconds).toBeGreaterThan(MAX_SHUTDOWN_SECONDS);
  expect(probes.map(({ port }) => `0.0.0.0:${port}`)).toEqual(probes.map(() => service.admin.endpoint));
  const mountOf = (volume) => sidecar.volumeMounts.find(({ name }) => name === volume).mountPath;
  expect(service.storage.directory).toMatch(`${mountOf(workload.spec.volumeClaimTemplates[0].metadata.name)}/`);
  expect(dockerfile).toContain(`\nWORKDIR ${mountOf('evalcol-config')}\n`);
  expect(pod.containers[0].env).toContainEqual({
    name: 'OTEL_EXPORTER_OTLP_ENDPOINT',
    value: `http://${receivers.otlp.protocols.http.endpoint}`,
  });
});

test('a dead backend fails no probe, and gets everything when it is back', async () => {
  const langfuse = await startLangfuse();
  langfuse.goDown();
  const service = await startShipped(CONFIGS['deploy/kubernetes.yaml'], { ...SECRETS, ...langfuse.variables });
  const metrics = (headers) => fetch(`${service.admin}/metrics`, { headers });
  const eventually = (check) => vi.waitFor(check, { timeout: 40_000 });
  await service.send(refundRun());
  await eventually(async () =>
    expect(await (await metrics({ authorization: `Bearer ${TOKEN}` })).text()).toMatch(
      /evalcol_exports_total\{exporter="langfuse",outcome="failed\w*"\} [1-9]/,
    ),
  );

  const answers = await Promise.all(probes.map(({ path }) => fetch(service.admin + path)));
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 200]);
  expect((await metrics({})).status).toBe(401);

  await langfuse.comeBack();
  await eventually(() => expect(langfuse.spans).toHaveLength(4));
  await eventually(() => expect(langfuse.scores().map(({ name }) => name)).toContain('pii'));
});

test("the cluster's config is valid, and its ports, volume and servers match its manifests", async () => {
  const find = (kind, name) => clusterManifests.find((each) => each.kind === kind && each.metadata.name === name);
  const text = find('ConfigMap', 'evalcol-cluster').data['evalcol.yaml'];
  const env = { ...SECRETS, EVALCOL_OTLP_TOKEN: TOKEN, NATS_TOKEN: TOKEN };
  expect(await evalcol(['validate'], { cwd: directoryWith({ 'evalcol.yaml': text }), env })).toMatchObject({ code: 0 });

  const { receivers, service } = parse(text);
  const ports = [...Object.values(receivers.otlp.protocols), service.admin].map(portOf).sort();
  expect(find('Service', 'evalcol').spec.ports.map(({ port }) => String(port))).toEqual(ports);
  const [{ volumeMounts }] = find('Deployment', 'evalcol').spec.template.spec.containers;
  expect(service.storage.directory).toMatch(`${volumeMounts.find(({ name }) => name === 'copies').mountPath}/`);
  const { replicas, serviceName } = find('StatefulSet', 'nats').spec;
  expect(service.cluster.nats.servers).toEqual(
    [...Array(replicas).keys()].map((n) => `nats://nats-${n}.${serviceName}:4222`),
  );
});
