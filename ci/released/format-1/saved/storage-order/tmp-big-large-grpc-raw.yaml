# x  INT8 [9,9]: 72 of 81 elements differ
format: 1
server: {name: oipcheck, version: '0.1.0'}
cases:
- name: tmp/big/large
  wires: [grpc-raw]
  infer: {model: echo, inputs: [{name: x, datatype: INT8, shape: [9, 9], file: c74b299e0ebc2ee1.npy}]}
  expect: {outputs: [{name: x, datatype: INT8, shape: [9, 9], file: c74b299e0ebc2ee1.npy}]}
  seen:
    status: OK
    text: 'ModelInferResponse { model_name: "echo" model_version: "1" outputs { name: "x" datatype: "INT8" shape: 9 shape: 9 } raw_output_contents: "h\020\3431\022\352\306@~N\000\350\030\023oG\317S\232\033\317\312\205o+\3657\216eg\247\374~\027\355\3178cD\265\220R\326OYI\334[\2010\373i\342\305\264\231c\024pd[\nS\t\301\032\356}d\237Hq\000\272K\274\373a\\\274Z" }'
    body:
      hex: '0a046563686f1201312a0d0a01781204494e54381a02090932516810e33112eac6407e4e00e818136f47cf539a1bcfca856f2bf5378e6567a7fc7e17edcf386344b59052d64f5949dc5b8130fb69e2c5b499631470645b0a5309c11aee7d649f487100ba4bbcfb615cbc5a'
