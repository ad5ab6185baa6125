# Triton's front ends 2.73.0 on core 2.51.0, with add_sub, accumulate, unstack and speller, under --strict.
# triton_frontends_test.py confirms each entry without oipcheck.
known_failures:
  - pattern: conform/infer.id-echo/nul[*
    rule: infer.id-echo
    contains: got 'a' (1 byte)
    reason: Triton cuts an id at its first NUL
  - pattern: conform/*/rest-*
    rule: error.client-fault
    contains: [got HTTP 500, "to parse"]
    reason: Triton answers 500 to JSON that it cannot parse or that does not fit its shape
  - pattern: conform/params.numbers/uint64[*]/grpc-*
    rule: params.numbers
    contains: expected int64_param, bool_param, or string_param
    reason: Triton takes no uint64_param as a request's own parameter
  - pattern: conform/binary.output-default/named-outputs[*
    rule: binary.output-default
    contains: came as JSON despite binary_data_output
    reason: Triton ignores binary_data_output for an output that is named
  - pattern: conform/generate.error-status/several-responses[*
    rule: generate.error-status
    contains: generate expects model to produce exactly 1 response
    reason: Triton sends that error with 200
  - pattern: conform/generate.valid-json/other-scripts[speller]/*
    rule: generate.valid-json
    contains: is not UTF-8
    reason: Triton puts half a character into an event as raw bytes
