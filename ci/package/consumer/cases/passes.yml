cases:
  - name: echo
    infer: {model: echo, inputs: [&x {name: x, datatype: INT8, shape: [1], data: [1]}]}
    expect: {outputs: [*x]}
  - name: tokenizes
    infer:
      model: preprocessing
      inputs:
        - {name: QUERY, datatype: BYTES, shape: [1, 1], data: [hello]}
        - {name: REQUEST_OUTPUT_LEN, datatype: UINT32, shape: [1, 1], data: [1]}
