cases:
  - name: a
    infer: {model: echo, inputs: [{name: x, datatype: INT8, shape: [1], data: [1]}]}
