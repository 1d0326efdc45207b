"""The recipes of the shipped bundles. `make bundle NAME=leaf-spot` runs one."""
