// Package recorded holds our YAML and JMESPath to the answers of PyYAML, as Salt uses it, and of Python's jmespath.
//
// The inputs are model-written, in testdata/*.txt. With a Python that has Salt and jmespath,
// "python record.py" writes their answers to testdata/*.jsonl. The tests need no Python.
package recorded
