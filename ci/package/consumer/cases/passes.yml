cases:
  - name: echo
    infer: {model: echo, inputs: [&x {name: x, datatype: INT8, shape: [1], data: [1]}]}
    expect: {outputs: [*x]}
