definitions:
  row: &row {datatype: INT32, shape: [1, 2]}
  request: &request
    infer: {model: doubler, inputs: [{<<: *row, name: INPUT, data: [3, -4]}]}
    expect: {outputs: [{<<: *row, name: DOUBLED, data: [6, -8]}]}

models: [{library: libtriton_cuda.so, config: cuda_config.pbtxt}]

cases:
  - name: on every route
    matrix: {from: [cpu, pinned, gpu], to: [cpu, gpu]}
    <<: *request
    memory: {inputs: $from, outputs: $to}

  - name: an empty tensor
    infer: {model: doubler, inputs: [{name: INPUT, datatype: INT32, shape: [1, 0], data: []}]}
    expect: {outputs: [{name: DOUBLED, datatype: INT32, shape: [1, 0], data: []}]}

  - name: a failed call of cuda harms only its own request
    matrix: {call: [cudaSetDevice, cudaMalloc, cudaMemcpyAsync, cudaLaunchKernel, cudaStreamSynchronize]}
    faults: [{call: $call, nth: 1}]
    together: [{<<: *request, expect: {error: internal}}, *request]
