# Triton 2.51.0 sets memory aside for a JSON input before it counts the elements, and aborts when there is not so much.
models: [{name: echo_fp32, config: ../model_repository/echo_fp32/config.pbtxt, backend: identity}]
cases:
  - name: a huge shape is refused
    wires: [rest-json]
    rest:
      model: echo_fp32
      body: '{"inputs":[{"name":"INPUT_FP32","datatype":"FP32","shape":[1,2305843009213693952],"data":[1]}]}'
    expect: {error: true}
