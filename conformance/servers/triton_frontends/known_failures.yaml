# Triton's front ends 2.73.0 on core 2.51.0, under --strict.
# triton_frontends_test.py confirms each entry without oipcheck.
known_failures:
  - pattern: conform/infer.id-echo/nul[*
    rule: infer.id-echo
    contains: got 'a' (1 byte)
    reason: Triton cuts an id at its first NUL
  - pattern: conform/echo.exact/FP64-fractions[echo]/rest-json
    rule: echo.exact
    contains: 1 of 6 elements differs
    reason: Triton reads some FP64 values in JSON as a neighbouring one
  - pattern: conform/infer.rejects-invalid/empty-body[echo_fp32]/rest-json
    rule: infer.rejects-invalid
    reason: Triton takes an empty body for a raw binary request, if the model has one input
  - pattern: conform/*/rest-*
    rule: error.client-fault
    contains: got HTTP 500
    reason: Triton answers 500 to JSON that it cannot parse or that does not fit its shape
  - pattern: conform/params.numbers/uint64[*]/grpc-*
    rule: params.numbers
    contains: expected int64_param, bool_param, or string_param
    reason: Triton takes no uint64_param as a request's own parameter
  - pattern: conform/binary.output-default/named-outputs[*
    rule: binary.output-default
    contains: came as JSON despite binary_data_output
    reason: &named Triton ignores binary_data_output for an output that is named
  - pattern: conform/binary.output-default/named-outputs[echo_fp16]/*
    rule: binary.output-default
    contains: sending FP16 data via JSON is not supported
    reason: *named
  - pattern: conform/http.chunked/one-and-several[echo]/rest-binary
    rule: http.chunked
    contains: incomplete string length indicator
    reason: Triton refuses binary BYTES if a chunk ends inside an element's length
