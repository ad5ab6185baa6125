# MLServer 1.7.1 with server.py, under --strict. mlserver_test.py confirms each entry without oipcheck.
known_failures:
  - pattern: conform/infer.id-echo/*/rest-json
    rule: infer.id-echo
    contains: the connection was dropped
    reason: &id-in-header MLServer copies the id into a header, and fails if a header cannot hold it
  - pattern: conform/infer.id-echo/unicode[echo]/rest-json
    rule: error.body
    reason: *id-in-header
  - pattern: conform/infer.id-echo/*
    rule: error.client-fault
    contains: an unusual id
    reason: *id-in-header
  - pattern: conform/infer.outputs-only/*
    rule: infer.outputs-only
    contains: was not requested
    reason: &all-outputs MLServer leaves the requested outputs to the model, and this one ignores them
  - pattern: conform/infer.rejects-invalid/unknown-output[*
    rule: infer.rejects-invalid
    contains: was accepted
    reason: *all-outputs
  - pattern: conform/echo.exact/FP*-nan-*/grpc-*
    rule: echo.exact
    contains: got gRPC INTERNAL
    reason: MLServer's NumPy codec turns NaN into None, which its gRPC side cannot send
  - pattern: conform/echo.exact/BYTES-not-utf-8[*
    rule: echo.exact
    contains: UnicodeDecodeError
    reason: MLServer's string codec takes only UTF-8
  - pattern: conform/echo.exact/shape-vector[*
    rule: echo.exact
    contains: got FP32 [5,1]
    reason: MLServer's NumPy codec turns the shape [N] into [N,1]
  - pattern: conform/tensor.nested-input/text[echo]/rest-json
    reason: MLServer's string codec does not flatten nested data
  - pattern: conform/*/rest-json
    rule: error.body
    contains: HTTP 422 has no string 'error'
    reason: MLServer answers a request that does not fit its schema with a 'detail' in place of an 'error'
  - pattern: conform/grpc.rejects-mixing/*
    rule: grpc.rejects-mixing
    reason: MLServer ignores raw contents beside typed ones
  - pattern: conform/infer.rejects-invalid/negative-size[*
    rule: infer.rejects-invalid
    contains: was accepted
    reason: MLServer hands a size of -1 to NumPy, which works it out
  - pattern: conform/infer.rejects-invalid/*
    rule: error.client-fault
    reason: &unchecked MLServer does not check a tensor, and reports the exception as its own fault
  - pattern: conform/error.client-fault/too-few-elements[*
    rule: error.client-fault
    reason: *unchecked
  - pattern: conform/echo.exact/BF16-*/grpc-raw
    rule: error.client-fault
    contains: not a valid Datatype
    reason: *unchecked
  - pattern: conform/tensor.input-count/*
    rule: error.client-fault
    reason: *unchecked
  - pattern: conform/http.compression/not-accepted[*
    rule: http.compression
    contains: gzip;q=0, deflate;q=0, identity, the reply is compressed
    reason: MLServer compresses a reply if Accept-Encoding mentions gzip, even with a weight of 0
