# infer.id-echo: id: expected 'é é 請求 😀' (18 bytes), got '' (0 bytes)
format: 1
server: {name: oipcheck, version: '0.1.0'}
cases:
- name: 'conform/infer.id-echo/unicode[add_sub]'
  wires: [grpc-typed]
  strict: true
  infer:
    model: add_sub
    id: "é é 請求 \U0001F600"
    inputs:
    - {name: INPUT0, datatype: INT32, shape: [2, 3], data: [1, 2, 3, 4, 5, 6]}
    - {name: INPUT1, datatype: INT32, shape: [2, 3], data: [3, 4, 5, 6, 7, 8]}
  seen:
    status: OK
    text: 'ModelInferResponse { model_name: "add_sub" model_version: "1" outputs { name: "OUTPUT0" datatype: "INT32" shape: 2 shape: 3 contents { int_contents: 4 int_contents: 6 int_contents: 8 int_contents: 10 int_contents: 12 int_contents: 14 } } outputs { name: "OUTPUT1" datatype: "INT32" shape: 2 shape: 3 contents { int_contents: -2 int_contents: -2 int_contents: -2 int_contents: -2 int_contents: -2 int_contents: -2 } } }'
    body:
      hex: '0a076164645f7375621201312a1e0a074f5554505554301205494e5433321a0202032a0812060406080a0c0e2a540a074f5554505554311205494e5433321a0202032a3e123cfeffffffffffffffff01feffffffffffffffff01feffffffffffffffff01feffffffffffffffff01feffffffffffffffff01feffffffffffffffff01'
