definitions:
  row: &row {datatype: INT32, shape: [1, 2]}
  request: &request
    infer: {model: example, inputs: [{<<: *row, name: INPUT, data: [3, -4]}]}
    expect: {outputs: [{<<: *row, name: DOUBLED, data: [6, -8]}, {<<: *row, name: NEGATED, data: [-3, 4]}]}

models: [{library: libtriton_example.so, config: config.pbtxt}]

cases:
  - name: a batch of two
    together:
      - *request
      - infer: {model: example, inputs: [{<<: *row, name: INPUT, data: [1, 0]}], outputs: [NEGATED]}
        expect: {outputs: [{<<: *row, name: NEGATED, data: [-1, 0]}]}
    expect: {batches: [[1, 1]]}

  - name: an input in pieces
    <<: *request
    memory: {inputs: [{in: pinned, bytes: 3}, cpu], outputs: pinned}

  - name: it refuses gpu memory
    matrix: {place: [{name: input, memory: {inputs: "gpu:1"}}, {name: output, memory: {outputs: {NEGATED: gpu}}}]}
    <<: *request
    memory: $place.memory
    expect: {error: {contains: is on a GPU}}

  - name: a failure harms only its own request
    matrix:
      fault:
        - {name: scratch, is: {call: MemoryManagerAllocate, nth: 2}}
        - {name: output, is: {call: OutputBuffer, nth: 4}}
        - {name: device, is: {fail: allocation, of: outputs, nth: 3}}
        - {name: send, is: {call: ResponseSend, nth: 2}}
    faults: [$fault.is]
    together: [*request, {<<: *request, expect: {error: internal}}, *request]
