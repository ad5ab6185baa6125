cases:
  - name: JSON has no NaN
    wires: [rest-json]
    infer: {model: echo, inputs: [{name: x, datatype: FP32, shape: [1], data: [.nan]}]}
