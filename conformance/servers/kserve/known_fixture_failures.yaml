# KServe 0.21.0 with server.py, on fixtures/dtypes. kserve_test.py confirms each entry without oipcheck.
known_failures:
  - pattern: dtypes/bytes/elements[not-utf-8]/rest-binary
    contains: HTTP 500
    reason: KServe decodes binary BYTES input as UTF-8, and answers 500 when it is not
  - pattern: dtypes/bytes/elements[not-utf-8]/grpc-typed
    contains: Failed to encode
    reason: KServe's set_data_from_numpy decodes BYTES as UTF-8 for a typed reply, whose field takes any bytes
  - pattern: dtypes/floats/signalling-nan-payloads[FP32]/rest-binary
    contains: got NaN (01 00 c0 7f)
    reason: &quieted KServe passes FP32 through Python floats, which turns a signalling NaN into a quiet one
  - pattern: dtypes/floats/signalling-nan-payloads[FP32]/grpc-typed
    contains: got NaN (01 00 c0 7f)
    reason: *quieted
