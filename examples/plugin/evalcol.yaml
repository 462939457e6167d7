plugins: [./plugin.js]

receivers:
  otlp:

processors:
  strip_signature:
  max_words: { max: 12 }

exporters:
  failure_log: { path: failures.log }
