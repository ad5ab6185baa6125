# The cases that place no memory also run on Triton, which shows that the host behaves as it does.
definitions:
  x: &x {name: X, datatype: INT8, shape: [1]}
  y: &y {name: Y, datatype: INT8, shape: [1]}
  tour: &tour
    library: libtriton_tour.so
    input: [{name: X, data_type: TYPE_INT8, dims: [-1]}]
    output: [{name: Y, data_type: TYPE_INT8, dims: [-1]}]
  describe: &describe {model: describing, inputs: [{<<: *x, shape: [4], data: [1, 2, 3, 4]}]}

models:
  - {<<: *tour, name: describing}
  - {<<: *tour, name: refusing}
  - {<<: *tour, name: streaming, model_transaction_policy: {decoupled: true}}
  - <<: *tour
    name: counting
    sequence_batching: {state: [{input_name: BEFORE, output_name: AFTER, data_type: TYPE_INT8, dims: [1]}]}
  - {name: completed, library: libtriton_tour.so}

cases:
  - name: parameters keep their types
    wires: [direct, grpc-raw]
    infer: {<<: *describe, parameters: &parameters {text: blue, whole: -7, flag: true}}
    expect: {parameters: *parameters}

  - name: the case chooses the memory
    infer: {<<: *describe, parameters: {real: 0.5}}
    memory: {inputs: [{in: "gpu:1", bytes: 1}, pinned], outputs: "gpu:1"}
    expect:
      parameters:
        real: 0.5
        pieces: 1@GPU1;3@CPU_PINNED0;
        granted: GPU1
        live: TRITONSERVER_ServerIsLive is unsupported in oipcheck

  - name: the case sizes the pinned pool
    matrix: {pool: [{name: enough, bytes: 512, says: ok}, {name: short, bytes: 511, says: the pinned pool has no room for 512 bytes}]}
    pinned_pool_bytes: $pool.bytes
    infer: *describe
    expect: {parameters: {pinned: $pool.says}}

  - name: the error of a batch goes to its requests
    infer: {<<: *describe, model: refusing}
    expect: {error: {class: invalid_argument, contains: not today}}

  - name: a state stays until it is updated
    steps:
      - infer: {model: counting, parameters: {sequence_id: 5, sequence_start: true}, inputs: [{<<: *x, data: [2]}]}
        expect: {outputs: [{<<: *y, data: [2]}], parameters: {flags: 1, has_id: true}}
      - infer: {model: counting, parameters: {sequence_id: 5}, inputs: [{<<: *x, data: [0]}]}
        expect: {outputs: [{<<: *y, data: [2]}], parameters: {flags: 0}}
      - infer: {model: counting, parameters: {sequence_id: 5, sequence_end: true}, inputs: [{<<: *x, data: [3]}]}
        expect: {outputs: [{<<: *y, data: [5]}], parameters: {flags: 2}}

  - name: a thread streams after the release
    stream:
      - infer: {model: streaming, inputs: [{<<: *x, data: [2]}]}
        expect: {responses: [{outputs: [{<<: *y, data: [2]}]}, {outputs: [{<<: *y, data: [1]}]}]}

  - name: the backend completes its configuration
    steps:
      - {infer: {model: completed, inputs: [{<<: *x, data: [9]}]}, expect: {outputs: [{<<: *y, data: [9]}]}}
      - {infer: {<<: *describe, model: completed}, expect: {error: invalid_argument}}
