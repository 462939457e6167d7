import { lazy } from '../lib/memo.js';

/** The part of OTLP that evalcol sends. A request's type is named for its signal. */
const SCHEMA = `
  syntax = "proto3";
  message traces { repeated ResourceSpans resource_spans = 1; }
  message ResourceSpans { Resource resource = 1; repeated ScopeSpans scope_spans = 2; }
  message ScopeSpans { Scope scope = 1; repeated Span spans = 2; }
  message Span {
    bytes trace_id = 1; bytes span_id = 2; string trace_state = 3; bytes parent_span_id = 4; string name = 5;
    int32 kind = 6; fixed64 start_time_unix_nano = 7; fixed64 end_time_unix_nano = 8; repeated Pair attributes = 9;
    uint32 dropped_attributes_count = 10; repeated Event events = 11; repeated Link links = 13; Status status = 15;
    fixed32 flags = 16;
  }
  message Event { fixed64 time_unix_nano = 1; string name = 2; repeated Pair attributes = 3; }
  message Link { bytes trace_id = 1; bytes span_id = 2; repeated Pair attributes = 4; }
  message Status { string message = 2; int32 code = 3; }

  message logs { repeated ResourceLogs resource_logs = 1; }
  message ResourceLogs { Resource resource = 1; repeated ScopeLogs scope_logs = 2; }
  message ScopeLogs { Scope scope = 1; repeated LogRecord log_records = 2; }
  message LogRecord {
    fixed64 time_unix_nano = 1; int32 severity_number = 2; repeated Pair attributes = 6; bytes trace_id = 9;
    bytes span_id = 10; fixed64 observed_time_unix_nano = 11; string event_name = 12;
  }

  message Resource { repeated Pair attributes = 1; }
  message Scope { string name = 1; string version = 2; repeated Pair attributes = 3; }
  message Pair { string key = 1; Value value = 2; }
  message Value {
    oneof kind {
      string string_value = 1; bool bool_value = 2; int64 int_value = 3; double double_value = 4;
      List array_value = 5; Pairs kvlist_value = 6;
    }
  }
  message List { repeated Value values = 1; }
  message Pairs { repeated Pair values = 1; }

  message Response { PartialSuccess partial_success = 1; }
  message PartialSuccess { int64 rejected = 1; }
`;

const schema = lazy(async () => (await import('protobufjs')).default.parse(SCHEMA).root);

/** An OTLP/JSON request as protobuf. */
export async function toProtobuf(signal: 'traces' | 'logs', request: object): Promise<Uint8Array> {
  const type = (await schema()).lookupType(signal);
  return type.encode(type.fromObject(withBinaryIds(request) as object)).finish();
}

/** How many items an OTLP response in protobuf says were refused. */
export async function rejectedIn(response: Uint8Array): Promise<number> {
  const type = (await schema()).lookupType('Response');
  return type.toObject(type.decode(response), { longs: Number }).partialSuccess?.rejected ?? 0;
}

/** OTLP/JSON has ids in hex, where protobuf's own JSON would have base64. */
function withBinaryIds(value: unknown, key = ''): unknown {
  if (typeof value === 'string') return /^(trace|span|parentSpan)Id$/.test(key) ? Buffer.from(value, 'hex') : value;
  if (Array.isArray(value)) return value.map((each) => withBinaryIds(each));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, each]) => [name, name === 'attributes' ? each : withBinaryIds(each, name)]),
  );
}
