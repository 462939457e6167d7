// This agent handles fifty refunds at once. Every run tells the customer that the refund was made, but some runs roll
// it back and some make it twice. Only the database shows which.
import { trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import pg from 'pg';

const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
provider.register();
const tracer = trace.getTracer('refund-agent');
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 50 });

/** Runs a transaction whose writes are tagged with the current trace id. This is all that an agent has to add. */
async function inTransaction(work, end = 'COMMIT') {
  const client = await pool.connect();
  try {
    await client.query('BEGIN');
    await client.query("SELECT set_config('evalcol.trace_id', $1, true)", [
      trace.getActiveSpan().spanContext().traceId,
    ]);
    await work(client);
    await client.query(end);
  } catch (error) {
    await client.query('ROLLBACK');
    throw error;
  } finally {
    client.release();
  }
}

async function issueRefund({ order_id, amount }, fault) {
  const write = async (client) => {
    await client.query('INSERT INTO refunds (order_id, amount) VALUES ($1, $2)', [order_id, amount]);
    await client.query("UPDATE orders SET status = 'refunded' WHERE id = $1", [order_id]);
  };
  await inTransaction(write, fault === 'rolls back' ? 'ROLLBACK' : 'COMMIT');
  if (fault === 'retries') await inTransaction(write);
  return 'ok';
}

function traced(name, attributes, work) {
  return tracer.startActiveSpan(name, { attributes }, async (span) => {
    span.setAttribute('output.value', await work());
    span.end();
  });
}

function handle({ id, total }, fault) {
  const given = { order_id: id, amount: Number(total) };
  const tool = { 'openinference.span.kind': 'TOOL', 'tool.name': 'issue_refund', 'input.value': JSON.stringify(given) };
  return traced('ticket', { 'openinference.span.kind': 'AGENT', 'input.value': `Refund ${id}.` }, async () => {
    await traced('issue_refund', tool, () => issueRefund(given, fault));
    return 'I have refunded you.';
  });
}

const faultFor = ({ id }) => ({ 3: 'rolls back', 7: 'retries' })[id.at(-1)];
const { rows: orders } = await pool.query('SELECT id, total FROM orders');
await Promise.all(orders.map((order) => handle(order, faultFor(order))));
await Promise.all([provider.shutdown(), pool.end()]);
