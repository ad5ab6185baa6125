# model.unknown: a request for an unknown model was accepted
format: 1
server: {name: oipcheck, version: '0.1.0'}
cases:
- name: 'conform/model.unknown/infer[add_sub]'
  wires: [rest-json]
  strict: true
  steps:
  - rest: {method: GET, path: '/v2/health/live'}
    seen: {status: 200, headers: {Content-Type: application/json}, body: '{"live":true}'}
  - infer:
      model: add_sub-oipcheck-absent
      inputs:
      - {name: INPUT0, datatype: INT32, shape: [2, 3], data: [1, 2, 3, 4, 5, 6]}
      - {name: INPUT1, datatype: INT32, shape: [2, 3], data: [3, 4, 5, 6, 7, 8]}
    expect: {rule: model.unknown, error: true}
    seen:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"model_name":"add_sub-oipcheck-absent","outputs":[]}'
