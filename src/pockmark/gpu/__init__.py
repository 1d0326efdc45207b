"""TensorRT engines, and the checks that a GPU's results agree with the reference."""
