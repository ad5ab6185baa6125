# echo.exact: x0  INT32 [2,2]: 2 of 4 elements differ
format: 1
server: {name: oipcheck, version: '0.1.0'}
cases:
- name: explore/echo/values
  wires: [rest-json]
  infer: {model: echo, inputs: [{name: x0, datatype: INT32, shape: [2, 2], data: [0, 0, 1, 0]}]}
  expect: {rule: echo.exact, outputs: [{name: x0, datatype: INT32, shape: [2, 2], data: [0, 0, 1, 0]}]}
  seen:
    status: 200
    headers: {Content-Type: application/json}
    body: '{"model_name":"echo","model_version":"1","outputs":[{"name":"x0","datatype":"INT32","shape":[2,2],"data":[0,1,0,0]}]}'
