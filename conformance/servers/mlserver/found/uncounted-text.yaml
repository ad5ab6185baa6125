# MLServer 1.7.1 does not count the elements of a BYTES input, and sends an output whose shape is as wrong.
cases:
  - name: too few strings are refused
    wires: [rest-json]
    rest: {model: echo, body: '{"inputs":[{"name":"x","datatype":"BYTES","shape":[2],"data":["a"]}]}'}
    expect: {error: true}
