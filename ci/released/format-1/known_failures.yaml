format: 1
known_failures:
  - {pattern: "*/one-tenth/*", contains: got FP16, reason: the model does not widen its input}
