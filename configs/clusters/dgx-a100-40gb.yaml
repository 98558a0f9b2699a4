# The same node as dgx-a100, with the 40 GB part.
base: dgx-a100
name: dgx-a100-40gb
device: a100-40gb
