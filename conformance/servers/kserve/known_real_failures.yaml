# KServe 0.21.0 with the scikit-learn model of server.py, under --strict.
# kserve_test.py confirms each entry without oipcheck.
known_failures:
  - pattern: conform/forms.agree/no-rows[classifier]/rest-*
    rule: error.client-fault
    contains: Found array with 0 sample(s)
    reason: KServe reports scikit-learn's refusal of an input as its own fault on REST
  - pattern: conform/infer.rejects-invalid/negative-size[*
    rule: infer.rejects-invalid
    contains: was accepted
    reason: KServe hands a size of -1 to NumPy, which works it out

  # These are as for the echo.
  - pattern: conform/infer.rejects-invalid/unknown-output[classifier]/grpc-*
    rule: infer.rejects-invalid
    contains: was accepted
    reason: KServe ignores the requested outputs on gRPC
  - pattern: conform/binary.output-default/named-outputs[*
    rule: binary.output-default
    contains: came as JSON despite binary_data_output
    reason: KServe ignores binary_data_output for an output that is named
  - pattern: conform/http.content-type/none[classifier]/rest-json
    rule: http.content-type
    contains: got HTTP 400
    reason: KServe takes a body with no Content-Type for binary
  - pattern: conform/*/rest-json
    rule: error.body
    contains: HTTP 422 has no string 'error'
    reason: KServe answers a request that does not fit its schema with a 'detail' in place of an 'error'
  - pattern: conform/infer.rejects-invalid/*/rest-*
    rule: error.client-fault
    reason: &unchecked KServe does not check a tensor against its shape, and reports the exception as its own fault
  - pattern: conform/error.client-fault/too-few-elements[classifier]/rest-json
    rule: error.client-fault
    reason: *unchecked
  - pattern: conform/tensor.input-count/*/rest-*
    rule: error.client-fault
    reason: *unchecked
