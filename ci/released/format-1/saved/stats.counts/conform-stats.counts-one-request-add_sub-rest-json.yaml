# stats.counts: after a request of 2 rows, inference_count went from 0 to 0 and execution_count from 4 to 5
format: 1
server: {name: oipcheck, version: '0.1.0'}
cases:
- name: 'conform/stats.counts/one-request[add_sub]'
  wires: [rest-json]
  strict: true
  probe: {name: stats.counts/one-request, model: add_sub}
  steps:
  - rest: {method: GET, path: '/v2/models/add_sub/stats'}
    seen:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"model_stats":[{"name":"add_sub","version":"1","last_inference":1798618923139,"inference_count":0,"execution_count":5,"inference_stats":{"success":{"count":5,"ns":389000},"fail":{"count":0,"ns":0},"queue":{"count":5,"ns":129000},"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":260000},"compute_output":{"count":5,"ns":0},"cache_hit":{"count":0,"ns":0},"cache_miss":{"count":0,"ns":0}},"batch_stats":[{"batch_size":2,"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":2591000},"compute_output":{"count":5,"ns":0}}],"memory_usage":[],"response_stats":{}}]}'
  - rest: {method: GET, path: '/v2/models/add_sub/stats'}
    seen:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"model_stats":[{"name":"add_sub","version":"1","last_inference":1798618923139,"inference_count":0,"execution_count":5,"inference_stats":{"success":{"count":5,"ns":389000},"fail":{"count":0,"ns":0},"queue":{"count":5,"ns":129000},"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":260000},"compute_output":{"count":5,"ns":0},"cache_hit":{"count":0,"ns":0},"cache_miss":{"count":0,"ns":0}},"batch_stats":[{"batch_size":2,"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":2591000},"compute_output":{"count":5,"ns":0}}],"memory_usage":[],"response_stats":{}}]}'
  - rest: {method: GET, path: '/v2/models/add_sub/stats'}
    seen:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"model_stats":[{"name":"add_sub","version":"1","last_inference":1798618923139,"inference_count":0,"execution_count":5,"inference_stats":{"success":{"count":5,"ns":389000},"fail":{"count":0,"ns":0},"queue":{"count":5,"ns":129000},"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":260000},"compute_output":{"count":5,"ns":0},"cache_hit":{"count":0,"ns":0},"cache_miss":{"count":0,"ns":0}},"batch_stats":[{"batch_size":2,"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":2591000},"compute_output":{"count":5,"ns":0}}],"memory_usage":[],"response_stats":{}}]}'
  - rest: {method: GET, path: '/v2/models/add_sub/stats'}
    seen:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"model_stats":[{"name":"add_sub","version":"1","last_inference":1798618923139,"inference_count":0,"execution_count":5,"inference_stats":{"success":{"count":5,"ns":389000},"fail":{"count":0,"ns":0},"queue":{"count":5,"ns":129000},"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":260000},"compute_output":{"count":5,"ns":0},"cache_hit":{"count":0,"ns":0},"cache_miss":{"count":0,"ns":0}},"batch_stats":[{"batch_size":2,"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":2591000},"compute_output":{"count":5,"ns":0}}],"memory_usage":[],"response_stats":{}}]}'
  - rest: {method: GET, path: '/v2/models/add_sub/stats'}
    seen:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"model_stats":[{"name":"add_sub","version":"1","last_inference":1798618923139,"inference_count":0,"execution_count":5,"inference_stats":{"success":{"count":5,"ns":389000},"fail":{"count":0,"ns":0},"queue":{"count":5,"ns":129000},"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":260000},"compute_output":{"count":5,"ns":0},"cache_hit":{"count":0,"ns":0},"cache_miss":{"count":0,"ns":0}},"batch_stats":[{"batch_size":2,"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":2591000},"compute_output":{"count":5,"ns":0}}],"memory_usage":[],"response_stats":{}}]}'
  - rest: {method: GET, path: '/v2/models/add_sub/stats'}
    seen:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"model_stats":[{"name":"add_sub","version":"1","last_inference":1798618923139,"inference_count":0,"execution_count":5,"inference_stats":{"success":{"count":5,"ns":389000},"fail":{"count":0,"ns":0},"queue":{"count":5,"ns":129000},"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":260000},"compute_output":{"count":5,"ns":0},"cache_hit":{"count":0,"ns":0},"cache_miss":{"count":0,"ns":0}},"batch_stats":[{"batch_size":2,"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":2591000},"compute_output":{"count":5,"ns":0}}],"memory_usage":[],"response_stats":{}}]}'
  - rest: {method: GET, path: '/v2/models/add_sub/stats'}
    seen:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"model_stats":[{"name":"add_sub","version":"1","last_inference":1798618923139,"inference_count":0,"execution_count":5,"inference_stats":{"success":{"count":5,"ns":389000},"fail":{"count":0,"ns":0},"queue":{"count":5,"ns":129000},"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":260000},"compute_output":{"count":5,"ns":0},"cache_hit":{"count":0,"ns":0},"cache_miss":{"count":0,"ns":0}},"batch_stats":[{"batch_size":2,"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":2591000},"compute_output":{"count":5,"ns":0}}],"memory_usage":[],"response_stats":{}}]}'
  - rest: {method: GET, path: '/v2/models/add_sub/stats'}
    seen:
      status: 200
      headers: {Content-Type: application/json}
      body: '{"model_stats":[{"name":"add_sub","version":"1","last_inference":1798618923139,"inference_count":0,"execution_count":5,"inference_stats":{"success":{"count":5,"ns":389000},"fail":{"count":0,"ns":0},"queue":{"count":5,"ns":129000},"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":260000},"compute_output":{"count":5,"ns":0},"cache_hit":{"count":0,"ns":0},"cache_miss":{"count":0,"ns":0}},"batch_stats":[{"batch_size":2,"compute_input":{"count":5,"ns":0},"compute_infer":{"count":5,"ns":2591000},"compute_output":{"count":5,"ns":0}}],"memory_usage":[],"response_stats":{}}]}'
