# TorchServe 0.12.0 with the echo of handler.py, under --strict.
# torchserve_test.py confirms each entry without oipcheck.
known_failures:
  - pattern: conform/*/grpc-*
    rule: grpc.core-methods
    contains: "Method not found: inference.GRPCInferenceService/"
    reason: &package TorchServe has the gRPC service in the package org.pytorch.serve.grpc.openinference
  - pattern: conform/*/grpc-*
    rule: infer.ok
    contains: "Method not found: inference.GRPCInferenceService/ModelInfer"
    reason: *package
  - pattern: conform/server.metadata/metadata/rest-json
    rule: server.metadata
    contains: has no 'extensions'
    reason: TorchServe spells the key 'extenstion'
  - pattern: conform/health.model-ready/*/rest-json
    rule: health.model-ready
    contains: got HTTP 404
    reason: TorchServe has no route for a model's readiness
  - pattern: conform/*/rest-json
    rule: model.metadata
    contains: got HTTP 404
    reason: TorchServe has no route for a model's metadata
  - pattern: conform/*/rest-json
    rule: error.body
    contains: HTTP 404 has no string 'error'
    reason: TorchServe's errors have a 'message' in place of an 'error'
  - pattern: conform/*/rest-json
    rule: error.client-fault
    contains: [got HTTP 503, Prediction failed]
    reason: TorchServe answers 503 to any exception in its envelope or in the model
  - pattern: conform/*/rest-json
    rule: http.content-type
    contains: a JSON reply has no Content-Type
    reason: TorchServe's envelope sets no Content-Type
  - pattern: conform/infer.rejects-invalid/unknown-output[*
    rule: infer.rejects-invalid
    contains: was accepted
    reason: TorchServe's envelope ignores the requested outputs
  - pattern: conform/infer.rejects-invalid/negative-size[*
    rule: infer.rejects-invalid
    contains: was accepted
    reason: TorchServe's envelope takes a size of -1, and lets NumPy work it out
  - pattern: conform/*/rest-json
    rule: echo.exact
    contains: expected BYTES [2,3]  got BYTES [
    reason: TorchServe's envelope gives the model only the first item in the data of BYTES
  - pattern: conform/*/rest-json
    rule: echo.exact
    contains: "]  got "
    reason: TorchServe's envelope flattens the shape of every output
