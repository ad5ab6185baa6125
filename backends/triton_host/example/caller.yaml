# These cases also run on Triton, which shows that the host behaves as it does.
definitions:
  x: &x {name: X, datatype: INT8, shape: [1]}
  y: &y {name: Y, datatype: INT8, shape: [1]}
  caller: &caller
    library: libtriton_caller.so
    input: [{name: X, data_type: TYPE_INT8, dims: [-1]}]
    output: [{name: Y, data_type: TYPE_INT8, dims: [-1]}]
  meet: &meet {infer: {model: meeting, inputs: [{<<: *x, data: [1]}]}, expect: {outputs: [{<<: *y, data: [2]}]}}

models:
  - {<<: *caller, name: calling}
  - {<<: *caller, name: inner}
  - {<<: *caller, name: second}
  - {<<: *caller, name: meeting, instance_group: [{count: 2}]}
  - <<: *caller
    name: iterating
    model_transaction_policy: {decoupled: true}
    sequence_batching:
      iterative_sequence: true
      state: [{input_name: BEFORE, output_name: AFTER, data_type: TYPE_INT8, dims: [1]}]

cases:
  - name: a backend calls another model
    steps:
      - {infer: {model: calling, inputs: [{<<: *x, data: [3]}]}, expect: {outputs: [{<<: *y, data: [106]}]}}
      - {infer: {model: calling, inputs: [{<<: *x, data: [5]}]}, expect: {outputs: [{<<: *y, data: [120]}]}}
      - {infer: {model: calling, inputs: [{<<: *x, data: [0]}]}, expect: {error: {contains: no zeros}}}

  - name: two instances run at once
    together: [*meet, *meet]

  - name: a request is rescheduled
    stream:
      - infer: {model: iterating, inputs: [{<<: *x, data: [3]}]}
        expect: {responses: [{outputs: [{<<: *y, data: [1]}]}, {outputs: [{<<: *y, data: [2]}]}, {outputs: [{<<: *y, data: [3]}]}]}

  - name: an empty input has a first buffer, which is null
    infer: {model: inner, inputs: [{<<: *x, shape: [0], data: []}]}
    expect: {outputs: [{<<: *y, data: [-2]}]}
