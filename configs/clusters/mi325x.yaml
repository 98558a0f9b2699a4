# The same node as mi300x, with the MI325X.
base: mi300x
name: mi325x
device: mi325x
