# TorchServe 0.12.0 with the classifier, under --strict. The echo has all but the last too.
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
  - pattern: conform/infer.no-history/id-after-a-mistake[*
    rule: infer.no-history
    contains: gets that request's id
    reason: TorchServe's envelope keeps the id of a request that the model fails, and gives it to the next that has none
