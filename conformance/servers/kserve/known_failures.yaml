# KServe 0.21.0 with server.py, under --strict. kserve_test.py confirms each entry without oipcheck.
known_failures:
  - pattern: conform/infer.outputs-only/*/grpc-*
    rule: infer.outputs-only
    contains: was not requested
    reason: &all-outputs KServe ignores the requested outputs on gRPC
  - pattern: conform/infer.rejects-invalid/unknown-output[echo]/grpc-*
    rule: infer.rejects-invalid
    contains: was accepted
    reason: *all-outputs
  - pattern: conform/echo.exact/BYTES-not-utf-8[*
    rule: echo.exact
    contains: Failed to encode
    reason: KServe decodes BYTES as UTF-8, except in raw contents
  - pattern: conform/http.content-type/none[echo]/rest-json
    rule: http.content-type
    contains: got HTTP 400
    reason: KServe takes a body with no Content-Type for binary
  - pattern: conform/*/rest-json
    rule: error.body
    contains: HTTP 422 has no string 'error'
    reason: KServe answers a request that does not fit its schema with a 'detail' in place of an 'error'
  - pattern: conform/infer.rejects-invalid/*
    rule: error.client-fault
    reason: &unchecked KServe does not check a tensor against its shape, and reports the exception as its own fault
  - pattern: conform/error.client-fault/too-few-elements[*
    rule: error.client-fault
    reason: *unchecked
  - pattern: conform/tensor.input-count/*
    rule: error.client-fault
    reason: *unchecked
  - pattern: conform/binary.output-default/named-outputs[*
    rule: binary.output-default
    contains: came as JSON despite binary_data_output
    reason: KServe ignores binary_data_output for an output that is named
