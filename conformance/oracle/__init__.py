"""Compares each operator's reference and kernel with software that we did not write.

An oracle is two functions, in families/. One draws a call. The other, the peer, answers that call
with PyTorch, ONNX Runtime or NumPy. The peer gets the same keywords as Tessera, so its signature
states what each default must be. See docs/internals/oracle.md.
"""
