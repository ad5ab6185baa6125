# Triton 2.51.0 answers this batch of 2^62 + 1 rows as one of a single row.
models: [{name: echo_fp32, config: ../model_repository/echo_fp32/config.pbtxt, backend: identity}]
cases:
  - name: a batch size that wraps around is refused
    rest:
      model: echo_fp32
      body: '{"inputs":[{"name":"INPUT_FP32","datatype":"FP32","shape":[4611686018427387905,4],"data":[0,0,0,0]}]}'
    expect: {error: true}
