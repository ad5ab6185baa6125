# MLServer 1.7.1 with the scikit-learn models of server.py, under --strict.
# mlserver_test.py confirms each entry without oipcheck.
known_failures:
  - pattern: conform/batch.unequal-lengths/four-callers[pooling]/*
    rule: batch.unequal-lengths
    reason: MLServer gives a whole batch the row length of its first request
  - pattern: conform/batch.own-outputs/four-callers[classifier]/*
    rule: batch.own-outputs
    reason: MLServer gives each caller of a batch the outputs that any of them named
  - pattern: conform/batch.invalid-neighbour/*
    rule: batch.invalid-neighbour
    contains: expected success
    reason: MLServer batches a request unchecked, and gives its error to every caller of the batch
  - pattern: conform/infer.outputs-default/plain[classifier]/*
    rule: infer.outputs-default
    contains: output 'predict_proba' is in the metadata but not in the reply
    reason: MLServer's scikit-learn runtime gives only 'predict' when no output is named
  - pattern: conform/forms.agree/no-rows[*
    rule: error.client-fault
    contains: Found array with 0 sample(s)
    reason: MLServer reports scikit-learn's refusal of an input as its own fault

  # These are as for the echo.
  - pattern: conform/infer.id-echo/*/rest-json
    rule: infer.id-echo
    contains: the connection was dropped
    reason: &id-in-header MLServer copies the id into a header, and fails if a header cannot hold it
  - pattern: conform/infer.id-echo/unicode[*]/rest-json
    rule: error.body
    reason: *id-in-header
  - pattern: conform/infer.id-echo/*
    rule: error.client-fault
    contains: an unusual id
    reason: *id-in-header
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
  - pattern: conform/tensor.input-count/*
    rule: error.client-fault
    reason: *unchecked
