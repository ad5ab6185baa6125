# Dynamo 1.6.1 with the echo of server.py, under --strict. dynamo_test.py confirms each entry without oipcheck.
known_failures:
  - pattern: conform/grpc.core-methods/each-method/*
    rule: grpc.core-methods
    contains: "ServerMetadata: gRPC UNIMPLEMENTED"
    reason: &metadata Dynamo has no ServerMetadata
  - pattern: conform/server.metadata/*
    rule: grpc.core-methods
    reason: *metadata
  - pattern: conform/version.unknown/*
    rule: version.unknown
    reason: Dynamo lists version 1, but ignores the version of a request
  - pattern: conform/infer.outputs-only/*
    rule: infer.outputs-only
    contains: was not requested
    reason: &all-outputs Dynamo ignores the requested outputs, and does not show them to the model
  - pattern: conform/infer.rejects-invalid/unknown-output[*
    rule: infer.rejects-invalid
    contains: was accepted
    reason: *all-outputs
  - pattern: conform/grpc.rejects-mixing/*
    rule: grpc.rejects-mixing
    contains: was accepted
    reason: Dynamo takes the typed contents if a request has raw ones too
  - pattern: conform/tensor.input-count/no-contents[*
    rule: error.client-fault
    contains: RST_STREAM
    reason: Dynamo's handler panics on an input with neither typed nor raw contents, which resets the call
