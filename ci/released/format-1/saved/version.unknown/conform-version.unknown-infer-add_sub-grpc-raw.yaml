# version.unknown: a request for an unknown version was accepted
format: 1
server: {name: oipcheck, version: '0.1.0'}
cases:
- name: 'conform/version.unknown/infer[add_sub]'
  wires: [grpc-raw]
  strict: true
  steps:
  - grpc: {method: ModelMetadata, body: {hex: '0a076164645f737562120131'}}
    seen:
      status: OK
      text: 'ModelMetadataResponse { name: "add_sub" versions: "1" platform: "add_sub" inputs { name: "INPUT0" datatype: "INT32" shape: -1 shape: -1 } inputs { name: "INPUT1" datatype: "INT32" shape: -1 shape: -1 } outputs { name: "OUTPUT0" datatype: "INT32" shape: -1 shape: -1 } outputs { name: "OUTPUT1" datatype: "INT32" shape: -1 shape: -1 } }'
      body:
        hex: '0a076164645f7375621201311a076164645f73756222250a06494e505554301205494e5433321a14ffffffffffffffffff01ffffffffffffffffff0122250a06494e505554311205494e5433321a14ffffffffffffffffff01ffffffffffffffffff012a260a074f5554505554301205494e5433321a14ffffffffffffffffff01ffffffffffffffffff012a260a074f5554505554311205494e5433321a14ffffffffffffffffff01ffffffffffffffffff01'
  - grpc: {method: ServerLive}
    seen: {status: OK, text: 'ServerLiveResponse { live: true }', body: {hex: '0801'}}
  - infer:
      model: add_sub
      version: '987654'
      inputs:
      - {name: INPUT0, datatype: INT32, shape: [2, 3], data: [1, 2, 3, 4, 5, 6]}
      - {name: INPUT1, datatype: INT32, shape: [2, 3], data: [3, 4, 5, 6, 7, 8]}
    expect: {rule: version.unknown, error: true}
    seen:
      status: OK
      text: 'ModelInferResponse { model_name: "add_sub" model_version: "1" outputs { name: "OUTPUT0" datatype: "INT32" shape: 2 shape: 3 } outputs { name: "OUTPUT1" datatype: "INT32" shape: 2 shape: 3 } raw_output_contents: "\004\000\000\000\006\000\000\000\010\000\000\000\n\000\000\000\014\000\000\000\016\000\000\000" raw_output_contents: "\376\377\377\377\376\377\377\377\376\377\377\377\376\377\377\377\376\377\377\377\376\377\377\377" }'
      body:
        hex: '0a076164645f7375621201312a140a074f5554505554301205494e5433321a0202032a140a074f5554505554311205494e5433321a02020332180400000006000000080000000a0000000c0000000e0000003218fefffffffefffffffefffffffefffffffefffffffeffffff'
