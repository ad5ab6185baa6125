# model.unknown: a metadata call for an unknown model was accepted
format: 1
server: {name: oipcheck, version: '0.1.0'}
cases:
- name: conform/model.unknown/metadata
  wires: [rest-json]
  strict: true
  steps:
  - rest: {method: GET, path: '/v2/models/add_sub'}
    seen:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"name":"add_sub","versions":["1"],"platform":"add_sub","inputs":[{"name":"INPUT0","datatype":"INT32","shape":[-1,-1]},{"name":"INPUT1","datatype":"INT32","shape":[-1,-1]}],"outputs":[{"name":"OUTPUT0","datatype":"INT32","shape":[-1,-1]},{"name":"OUTPUT1","datatype":"INT32","shape":[-1,-1]}]}'
  - rest: {method: GET, path: '/v2/health/live'}
    seen: {status: 200, headers: {Content-Type: application/json}, body: '{"live":true}'}
  - rest: {method: GET, path: '/v2/models/oipcheck-no-such-model'}
    expect: {rule: model.unknown, error: true}
    seen:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"name":"oipcheck-no-such-model","versions":[],"platform":"","inputs":[],"outputs":[]}'
