known_failures: [{pattern: known/WRONG/*, reason: the expectation is wrong}]
