export const SATURATED = { unit: 'MB', must: 512, aim: 256 };

/** `traces` is the size of one round. `bar` is the throughput target, as a multiple of `yardstick()`. */
export const LOADS = {
  protobuf: {
    label: 'Protobuf, 512 spans a request',
    format: 'protobuf',
    batch: 512,
    inFlight: 4,
    traces: 40_960,
    bar: { must: 0.6, aim: 1 },
  },
  small: {
    label: 'Protobuf, one trace a request',
    format: 'protobuf',
    batch: 6,
    inFlight: 16,
    traces: 20_480,
    bar: { must: 0.3, aim: 0.5 },
  },
  json: {
    label: 'JSON, 512 spans a request',
    format: 'json',
    batch: 512,
    inFlight: 4,
    traces: 20_480,
    bar: { must: 0.25, aim: 0.4 },
  },
};
