# Triton's front ends 2.73.0 on core 2.51.0.
# triton_frontends_test.py confirms each entry without oipcheck.
known_failures:
  - pattern: batching/same_inputs/the-same-optional-inputs/*
    contains: expected the server's own error, got success
    reason: Triton counts a request's inputs, so an optional one can stand in for a required one
  - pattern: batching/split/*[repeated-output]/*
    contains: expected the server's own error, got success
    reason: Triton takes an output that is named twice
  - pattern: state/sequences/*[18446744073709551615]/grpc-*
    contains: expected int64_param or string_param
    reason: Triton takes no uint64 as a sequence id on gRPC
  - pattern: batching/split/every-datatype[FP64]/rest-json
    contains: elements differ
    reason: &inexact Triton reads some FP64 values in JSON as a neighbouring one
  - pattern: dtypes/shapes/seeded-values-in-three-dimensions[FP64,*]/rest-json
    contains: 29 of 105 elements differ
    reason: *inexact
